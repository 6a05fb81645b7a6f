{in_role: true, winner: role}

{beside_playbook: true, winner: playbook}

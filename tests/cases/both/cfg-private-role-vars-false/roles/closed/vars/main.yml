from_closed: seen

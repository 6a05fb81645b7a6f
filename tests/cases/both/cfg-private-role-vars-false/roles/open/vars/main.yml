from_open: seen

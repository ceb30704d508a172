"""What operators see of a bot and do to it: its health and outages, its switches, and test sends."""

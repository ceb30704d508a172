"""The pages of the engine: the overview, deliveries, pauses and replays."""

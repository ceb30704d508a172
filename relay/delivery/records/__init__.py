"""What the engine stores beside the queue: bodies, totals, outages and the limits of destinations."""

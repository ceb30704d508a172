"""The outbox: writing its rows, and taking them in fairly, in turn with large fan-outs."""

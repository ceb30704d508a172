"""The queue, and every change of a queued delivery."""

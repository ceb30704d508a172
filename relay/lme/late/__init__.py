"""Sending channel 2 events late, without those that newer ones have superseded."""

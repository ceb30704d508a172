"""Repairing a customer's copy, by sending the newest state of each of their friends' tags and fields."""

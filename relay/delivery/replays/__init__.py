"""Sending finished deliveries again."""

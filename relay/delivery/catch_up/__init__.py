"""The record of catching up: which failed deliveries wait for their receiver to come back."""

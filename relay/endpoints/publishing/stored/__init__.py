"""Events once they are stored: finding them, reading their payloads, and deleting them."""

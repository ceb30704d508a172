"""Reading and removing the record of deliveries and attempts."""

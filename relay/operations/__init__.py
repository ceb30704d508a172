"""What operators ask of the relay. The admin, the commands and the background tasks are thin callers of it."""

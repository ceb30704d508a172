"""The two L Message channels: what is read from the host, how it is sent, and what is written back."""

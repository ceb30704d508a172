"""What an integration gives to the engine: its app config, its channels and their sources."""

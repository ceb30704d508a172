"""The worker process: a few threads that do all the SQL, in batches, and many that only sign and POST."""

"""What an endpoint shows to its receiver beside the signature: an OAuth token, and a client certificate."""

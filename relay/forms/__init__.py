"""What the forms of the admin and the portal share: acting once, and writing only what was edited."""

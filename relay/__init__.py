"""An outbound webhook sender that needs only a database."""

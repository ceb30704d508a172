"""What both APIs share: keys, bodies, errors, idempotency and routing. They differ only in spelling."""

"""Templates, which give an endpoint a body of its own."""

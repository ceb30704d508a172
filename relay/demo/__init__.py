"""Sample host data and a local receiver. Only the demo command and the tests use it."""

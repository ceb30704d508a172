"""The one reader of the log: events, deliveries and attempts. No call here grows slower with an account's history."""

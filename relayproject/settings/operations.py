"""Background tasks, e-mail, retention, alerts and metrics."""

Q_CLUSTER = {
    "name": "relay",
    "orm": "default",
    "workers": 2,
    "poll": 1,
    "timeout": 600,
    "retry": 660,
    # Otherwise a failing task is repeated for ever, and every result is kept as a pickle.
    "max_attempts": 3,
    "save_limit": -1,
    "catch_up": False,
}

"""The queue, its every state change, and the worker. It knows no bot and no account: channels plug in."""

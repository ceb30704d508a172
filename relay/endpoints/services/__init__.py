"""What a caller may do, and doing it. Both APIs, the portal, the admin and the commands go through here.

A front end builds a `Caller`, and passes it to a function that names its `Operation`. That function checks the
permission, finds only the caller's own rows, applies the limits, writes History and hides credentials.
"""

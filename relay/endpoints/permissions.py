"""The permissions that this integration gives to the admin's groups.

Deleting an account, a key or an endpoint cannot be undone, so no group has that.
"""

VIEWER = (
    "endpoints.view_account",
    "endpoints.view_apikey",
    "endpoints.view_dailyusage",
    "endpoints.view_endpoint",
    "endpoints.view_eventtype",
    "endpoints.view_outboxrow",
    "endpoints.view_publishedevent",
)
OPERATOR = (
    "endpoints.add_account",
    "endpoints.add_eventtype",
    "endpoints.change_eventtype",
    "endpoints.delete_eventtype",
    "endpoints.delete_outboxrow",
)
# A key reads bodies through the API, an endpoint's URL receives them, and an outbox row can get another account.
# An account that is given another's reference gets that one's events.
LEADING_TO_BODIES = (
    "endpoints.change_account",
    "endpoints.add_apikey",
    "endpoints.change_apikey",
    "endpoints.add_endpoint",
    "endpoints.change_endpoint",
    "endpoints.change_outboxrow",
)

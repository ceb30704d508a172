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
SUPPORT = (
    "endpoints.add_account",
    "endpoints.add_eventtype",
    "endpoints.change_eventtype",
    "endpoints.delete_eventtype",
    "endpoints.delete_outboxrow",
)
# Where one of these leads to bodies, `services.permissions` also demands the permission to view them.
OPERATOR = (
    "endpoints.change_account",
    "endpoints.add_apikey",
    "endpoints.change_apikey",
    "endpoints.add_endpoint",
    "endpoints.change_endpoint",
    "endpoints.change_outboxrow",
)

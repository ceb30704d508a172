"""The lists of what django-axes records. Its own need MySQL's time zone tables, which few servers have loaded."""

from typing import Any

from django.utils.translation import gettext_lazy

from relay.console.frame.deleting import Delete
from relay.console.frame.pages import Pages


class LoginPages(Pages):
    list_display: Any = ("attempt_time", "ip_address", "username", "user_agent", "logout_time")
    list_display_links = None
    search_fields = ("ip_address", "username")


class DeleteAttempts(Delete):
    permission = "axes.delete_accessattempt"


class AttemptPages(LoginPages):
    action_classes = (DeleteAttempts,)
    list_display = ("attempt_time", "ip_address", "username", "user_agent", "failures_since_start")
    search_help_text = gettext_lazy("Too many failed logins lock their address. To lift the lock, delete all its rows.")

    def describe(self, row: Any) -> str:
        return f"{row.ip_address} · {row.username}"

"""The pages for what django-axes records: failed logins that count towards a lock, and its two logs."""

from collections.abc import Sequence
from typing import Any

from axes.models import AccessAttempt
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay import languages
from relay.console.frame.deleting import Delete
from relay.console.frame.editing import EditablePages
from relay.console.frame.filters import Filter, search_field
from relay.text import tidy

_COLUMNS = ("attempt_time", "ip_address", "username")


class LoginFilter(Filter):
    q = search_field(gettext_lazy("IP address or user name"))

    def narrow(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        text = tidy(self.cleaned_data["q"])
        return rows.filter(Q(ip_address__icontains=text) | Q(username__icontains=text)) if text else rows


class LoginPages(EditablePages):
    """Rows that can be read and deleted. Their pages use the form's template, with every field read-only."""

    filter_form = LoginFilter

    def describe(self, row: Any) -> str:
        return f"{row.ip_address} · {row.username} · {languages.zoned_time(row.attempt_time)}"

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return (*self.list_display, "user_agent")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.get_fields(request, obj)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class DeleteAttempts(Delete):
    permission = "axes.delete_accessattempt"

    def consequences(self, rows: Sequence[AccessAttempt]) -> list[str]:
        return [_("These failed logins no longer count towards the lock of their address.")]


class AttemptPages(LoginPages):
    action_classes = (DeleteAttempts,)
    list_display = (*_COLUMNS, "failures_since_start")
    introduction = gettext_lazy("Too many failed logins lock their address. To lift the lock, delete all its rows.")


class DeleteFailures(Delete):
    permission = "axes.delete_accessfailurelog"


class FailurePages(LoginPages):
    action_classes = (DeleteFailures,)
    list_display = (*_COLUMNS, "locked_out")


class DeleteLogins(Delete):
    permission = "axes.delete_accesslog"


class AccessLogPages(LoginPages):
    action_classes = (DeleteLogins,)
    list_display = (*_COLUMNS, "logout_time")

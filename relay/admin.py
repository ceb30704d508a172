"""Registers the console's pages, and puts them in the place of those that other apps bring."""

import axes.admin
import django_q.admin  # noqa: F401
from axes.models import AccessAttempt, AccessFailureLog, AccessLog
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Group, User

from relay.console.access import history_pages, logins, users
from relay.console.engine import deliveries, pauses, replays

__all__ = ["axes", "deliveries", "history_pages", "pauses", "replays"]

# django-q2's Schedule page would run any function that it is given.
admin.site.unregister(filter(admin.site.is_registered, apps.get_app_config("django_q").get_models()))

# The stock pages take any lookup from the address, act twice on a double click, and save stale fields.
_REPLACEMENTS = (
    (User, users.UserPages),
    (Group, users.GroupPages),
    (AccessAttempt, logins.AttemptPages),
    (AccessFailureLog, logins.FailurePages),
    (AccessLog, logins.AccessLogPages),
)
for _model, _pages in _REPLACEMENTS:
    admin.site.unregister(_model)
    admin.site.register(_model, _pages)

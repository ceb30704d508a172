"""Registers the console's pages, and puts them in the place of those that other apps bring."""

import axes.admin
import django_q.admin  # noqa: F401
from axes.models import AccessAttempt, AccessLog
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Group, User

from relay.console.access import history_pages, logins, users
from relay.console.engine import deliveries, pauses, replays

__all__ = ["axes", "deliveries", "history_pages", "pauses", "replays"]

# django-q2's Schedule page would run any function that it is given.
for _label in ("django_q", "axes", "auth"):
    admin.site.unregister(filter(admin.site.is_registered, apps.get_app_config(_label).get_models()))

admin.site.register(User, users.UserPages)
admin.site.register(Group, users.GroupPages)
admin.site.register(AccessAttempt, logins.AttemptPages)
admin.site.register(AccessLog, logins.LoginPages)

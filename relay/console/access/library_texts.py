"""Marks the texts of django-axes that the admin shows.

Django looks a text up in all apps' catalogues, so ours also serve django-axes, which has no Japanese or Vietnamese.
Nothing imports this module.
"""

from django.utils.translation import gettext_noop

AXES = (
    gettext_noop("access attempt"),
    gettext_noop("access attempts"),
    gettext_noop("access log"),
    gettext_noop("access logs"),
    gettext_noop("Attempt Time"),
    gettext_noop("Failed Logins"),
    gettext_noop("IP Address"),
    gettext_noop("Logout Time"),
    gettext_noop("User Agent"),
    gettext_noop("Username"),
)

"""Marks texts that the admin shows but that are defined where makemessages does not look.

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

# Django derives a model's name from its class. History's title translates it.
MODEL_NAMES = (
    gettext_noop("bot setting"),
    gettext_noop("delivery"),
    gettext_noop("error"),
    gettext_noop("pause"),
    gettext_noop("replay"),
)

"""Marks the texts of libraries that the admin shows, and that they translate wrongly or not at all.

Django looks a text up in all apps' catalogues, and ours come first. django-axes has no Japanese or Vietnamese, and
Django's own Vietnamese has gaps.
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

DJANGO = (
    gettext_noop(" By %(filter_title)s "),
    gettext_noop("Disabled"),
    gettext_noop("Enabled"),
    gettext_noop("log entries"),
    gettext_noop("log entry"),
    gettext_noop("Password-based authentication"),
    gettext_noop("Raw passwords are not stored, so there is no way to see the user’s password."),
    gettext_noop("Reset password"),
    gettext_noop("Set password"),
)

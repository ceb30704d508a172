"""The databases that channels need beside the relay's own. Any of them may be down."""

from django.db import DatabaseError, connections
from django.utils.translation import gettext as _

from relay.delivery.integration.registry import active_channels


def in_use() -> list[str]:
    """Returns the aliases that the active channels need."""
    return list(dict.fromkeys(alias for channel in active_channels().values() for alias in channel.databases))


def setting_of(alias: str) -> str:
    """Returns the name of the setting that holds the database's URL."""
    return str(connections[alias].settings_dict["SETTING"])


def explain(alias: str, error: DatabaseError) -> str:
    """Returns a sentence that gives the error and names the database's setting."""
    setting = setting_of(alias)
    if setting in str(error):
        return str(error)
    return _("The database in %(setting)s answered: %(error)s.") % {"setting": setting, "error": error.args[-1]}

"""The databases that channels need beside the relay's own. Any of them may be down."""

from django.db import DatabaseError, connections
from django.utils.translation import gettext as _

from relay.delivery.health import database_faults
from relay.delivery.health.database_faults import DatabaseFault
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


def public_cause(error: Exception) -> str:
    """Says what is wrong with a database, in words that a customer may read."""
    if isinstance(error, DatabaseFault):
        return database_faults.sentence(error.cause, error.setting)
    return "The database is busy or cannot be reached"


def is_too_large(error: Exception) -> bool:
    return isinstance(error, database_faults.StatementTooLarge)

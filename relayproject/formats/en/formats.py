"""Django's own admin pages write times as the console does."""

DATETIME_FORMAT = "Y-m-d H:i:s"

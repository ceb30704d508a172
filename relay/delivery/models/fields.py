"""The column for a reason."""

from typing import TYPE_CHECKING, Any

from django.db import models

from relay import reasons

# It is generic only in its stubs.
if TYPE_CHECKING:
    _CharField = models.CharField[str, str]
else:
    _CharField = models.CharField


class ReasonField(_CharField):
    """Stores a `Reason` as its code and values. Plain SQL does the same with `reasons.dumps`."""

    def get_prep_value(self, value: Any) -> Any:
        return value and reasons.dumps(value, self.max_length or 0)

    def from_db_value(self, value: str | None, *args: object) -> str | None:
        return value and reasons.loads(value.rstrip(" "))

    def deconstruct(self) -> Any:
        """Stands in migrations as the `CharField` that its column is."""
        name, _path, args, options = super().deconstruct()
        return name, "django.db.models.CharField", args, options

"""Names the index for a queryset, which Django's ORM has no way to do.

With `ORDER BY … LIMIT`, MySQL sometimes chooses another index and sorts all of a destination's rows.
"""

from collections.abc import Collection
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from django.db.models.sql.datastructures import BaseTable

from relay.delivery import sql

_Row = TypeVar("_Row", bound=Model)


def using_index(model: type[_Row], index: str) -> QuerySet[_Row]:
    """Returns the model's rows, to be read through this index."""
    rows = model._default_manager.all()
    alias = rows.query.get_initial_alias()
    rows.query.alias_map[alias] = _HintedTable(model._meta.db_table, alias, index)
    return rows


def locked_by_key(model: type[_Row], ids: Collection[int]) -> QuerySet[_Row]:
    """Returns these rows, to be locked in order of id as they are read. A scan would wait for other rows too."""
    return using_index(model, "PRIMARY").select_for_update().filter(pk__in=ids).order_by("pk")


class _HintedTable(BaseTable):
    def __init__(self, table_name: str, alias: str, index: str) -> None:
        super().__init__(table_name, alias)
        self._index = index

    def relabeled_clone(self, change_map: dict[Any, Any]) -> "_HintedTable":
        """Keeps the hint when the queryset becomes a subquery."""
        return _HintedTable(self.table_name, change_map.get(self.table_alias) or str(self.table_alias), self._index)

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        table, params = super().as_sql(compiler, connection)
        return sql.by_index(table, self._index), params

"""Reads one bot's rows from a history table. There is no index on the bot, so it reads ranges of the primary key."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from relay.delivery import sql
from relay.lme.host.tables import History

IDS_PER_STEP = 20_000


class SubjectRow(NamedTuple):
    friend: int
    item: int
    row: int


class Part(NamedTuple):
    """A bot's rows in a range of ids, which one short statement reads."""

    table: History
    bot: int
    first: int
    last: int

    def newest_of_each_subject(self, condition: str = "TRUE", params: Sequence[Any] = ()) -> list[SubjectRow]:
        """Returns each subject's newest row that sets its value."""
        codes = self.table.relative_codes
        sets_value = f"action NOT IN ({sql.numbers(codes)})" if codes else "TRUE"
        groups = f"GROUP BY line_user_id, {self.table.item_column}"
        return self._select("MAX(id)", f"{sets_value} AND {condition} {groups}", params)

    def point_changes(self, condition: str, params: Sequence[Any]) -> list[SubjectRow]:
        """Returns the rows that add or subtract points."""
        codes = self.table.relative_codes
        return self._select("id", f"action IN ({sql.numbers(codes)}) AND {condition}", params) if codes else []

    def _select(self, row: str, rest: str, params: Sequence[Any]) -> list[SubjectRow]:
        table = self.table
        found = sql.select(
            f"SELECT line_user_id, {table.item_column}, {row} FROM {sql.by_key(table.name, table.using)}"
            f" WHERE id BETWEEN {self.first:d} AND {self.last:d} AND bot_id = {self.bot:d}"
            f" AND line_user_id IS NOT NULL AND {table.item_column} IS NOT NULL AND {rest}",
            params,
            table.using,
        )
        return list(map(SubjectRow._make, found))


def next_part(table: History, bot: int, after: int, up_to: int) -> Part | None:
    """Returns the part that follows an id, or None at the end. It jumps over a gap in the ids."""
    ((first,),) = table.select("MIN(id)", f"WHERE id > {after:d}")
    if first is None or first > up_to:
        return None
    return Part(table, bot, first, min(first + IDS_PER_STEP - 1, up_to))


def about_friend(friend: int | str | None) -> tuple[str, list[Any]]:
    """Returns SQL and its parameters for the rows of a friend, given the number or the LINE user id, or of all."""
    if friend is None:
        return "TRUE", []
    if isinstance(friend, int):
        return "line_user_id = %s", [friend]
    # `line_user` has no index on `line_id`, so each row looks its own friend up by primary key.
    return "(SELECT LOWER(u.line_id) FROM line_user u WHERE u.id = line_user_id) = %s", [friend.lower()]

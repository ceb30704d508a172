"""The three source tables: how their rows are read, and what each row becomes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from hashlib import blake2b
from typing import Any, ClassVar, NamedTuple

from django.conf import settings
from django.db import connections

from relay.delivery import sql
from relay.delivery.integration.channel import Unbuildable
from relay.delivery.records import bodies
from relay.delivery.worker import binary_log
from relay.lme.events import payload, subjects
from relay.lme.events.actions import RELATIVE_ACTIONS
from relay.lme.host import schema
from relay.lme.models import CallbackEvent, FriendInfoHistory, LineUser, TagHistory
from relay.lme.models.host import HostModel
from relay.reasons import Reason, gettext_noop

BYTES_PER_READ = payload.MOST_BYTES

_TOO_LARGE = gettext_noop("The row's value has %(size)s bytes, and does not fit a request of %(limit)s")
_UNKNOWN_FRIEND = gettext_noop("Friend %(friend)s is not in line_user, or has no LINE id")


class Row(NamedTuple):
    id: int
    bot: int
    fingerprint: int
    event_type: str
    content: bytes
    """A request's body on channel 1, one event on channel 2."""
    problem: str = ""
    """Why there is no content."""
    friend: int | None = None
    overwrites: int | None = None
    """The tag or field that the row sets, whatever its value was before."""
    key: int = 0
    """The ordering key of its subject."""
    created_at: str | None = None
    """On the host's wall clock."""


class SourceTable(ABC):
    model: ClassVar[type[HostModel]]
    number: ClassVar[int]
    """Stored in links, so it never changes."""
    rows_per_request: ClassVar[int]
    ready: ClassVar[str] = "TRUE"
    """SQL: the host has finished with the row."""
    unwanted: ClassVar[str] = "FALSE"
    """SQL: the row is skipped, whatever its bot's settings."""
    long_column: ClassVar[str | None] = None
    """The column that can make a row large, if it has one."""
    flag_setting: ClassVar[str] = "RELAY_FLAG_COLUMN"

    def __init__(self) -> None:
        self.name, self.using = self.model._meta.db_table, self.model.host_database
        self.flag: str | None = getattr(settings, self.flag_setting)
        self.flag_named_by = " and ".join(dict.fromkeys([SourceTable.flag_setting, self.flag_setting]))
        self.pending = "TRUE"
        """SQL: the flag does not say that the row was seen."""
        if self.flag:
            self.pending = f"`{self.flag}` {'IS NULL' if settings.RELAY_FLAG_PENDING is None else '= 0'}"

    @abstractmethod
    def read(self, ids: Collection[int], condition: str = "TRUE") -> list[Row]:
        """Returns the rows in id order. It locks nothing."""

    @property
    def needs_strict_order(self) -> bool:
        """Whether a bot's rows must be found in id order. Otherwise a row that is found late is judged as such."""
        return False

    def sizes(self, ids: Collection[int]) -> dict[int, int]:
        """Returns how many bytes `read` would fetch for each row. It is empty for a table whose rows are all small."""
        if not self.long_column:
            return {}
        size = self._size(self.long_column)
        return dict(self.select_by_id(f"id, CASE WHEN {size} <= {bodies.largest()} THEN {size} ELSE 0 END", ids))

    def read_in_parts(self, ids: Collection[int], condition: str = "TRUE") -> Iterator[list[Row]]:
        """Like `read`, for rows that may not fit in memory together."""
        sizes = self.sizes(ids)
        for part in sql.batches_by_size(sorted(ids), lambda pk: sizes.get(pk, 0), BYTES_PER_READ):
            yield self.read(part, condition)

    def fingerprints(self, ids: Collection[int], condition: str = "TRUE") -> dict[int, int]:
        parts = self.read_in_parts(ids, condition) if len(ids) > 1 else [self.read(ids, condition)]
        return {row.id: row.fingerprint for rows in parts for row in rows}

    def select(self, columns: str, rest: str = "", params: Sequence[Any] = ()) -> Sequence[Any]:
        return sql.select(f"SELECT {columns} FROM {self.name} {rest}", params, self.using)

    def total(self, totals: str, rest: str, params: Sequence[Any] = ()) -> Sequence[Any]:
        """Computes totals over the `id`, `bot_id` and `created_at` of a limited selection."""
        selection = f"SELECT id, bot_id, created_at FROM {self.name} {rest}"
        return sql.select(f"SELECT {totals} FROM ({selection}) r", params, self.using)

    def select_by_id(self, columns: str, ids: Collection[int], condition: str = "TRUE") -> Sequence[Any]:
        rows = f"FROM {sql.by_key(self.name, self.using)} WHERE {sql.among('id', ids)} AND {condition}"
        return sql.select(f"SELECT {columns} {rows} ORDER BY id", using=self.using) if ids else ()

    def last_id(self) -> int:
        return self.select("MAX(id)")[0][0] or 0

    def verify(self) -> None:
        schema.require(self.model)
        if self.flag:
            schema.require_column(self.model, self.flag, self.flag_named_by)
            binary_log.require_writable(self.name, self.flag, self.using)

    @cached_property
    def _fingerprint_time(self) -> str:
        """SQL: `created_at` as the server's own zone shows it, so that setting `time_zone` changes no fingerprint."""
        as_read = "CAST(created_at AS CHAR)"
        zone_is_set = connections[self.using].settings_dict.get("SESSION_TIME_ZONE")
        if not zone_is_set or not schema.is_timestamp(self.model, "created_at"):
            return as_read
        # A zero date converts to NULL.
        return f"COALESCE(CAST(CONVERT_TZ(created_at, @@SESSION.time_zone, @@GLOBAL.time_zone) AS CHAR), {as_read})"

    def _size(self, column: str) -> str:
        """Returns SQL for a column's size in bytes."""
        return f"COALESCE(LENGTH({column if sql.is_mysql(self.using) else self._as_bytes(column)}), 0)"

    def _unless_too_large(self, column: str) -> str:
        """Returns SQL for a column's bytes, or for NULL if no request could hold them."""
        return f"CASE WHEN {self._size(column)} <= {bodies.largest()} THEN {self._as_bytes(column)} END"

    def _as_bytes(self, column: str) -> str:
        """Returns SQL for a column's bytes. Read as text, what is not Unicode would be silently replaced."""
        mysql = sql.is_mysql(self.using)
        return f"CAST(CONVERT({column} USING utf8mb4) AS BINARY)" if mysql else f"CAST({column} AS BLOB)"


class Callbacks(SourceTable):
    model = CallbackEvent
    number = 1
    rows_per_request = 1
    ready = "(status IS NULL OR status NOT IN (0, 1, 100, 101))"
    unwanted = "COALESCE(status IN (11, 111), FALSE)"
    long_column = "request"
    flag_setting = "RELAY_CALLBACK_FLAG_COLUMN"

    def read(self, ids: Collection[int], condition: str = "TRUE") -> list[Row]:
        columns = f"id, bot_id, {self._fingerprint_time}, {self._as_bytes('type')}"
        columns += f", {self._unless_too_large('request')}, {self._size('request')}, CAST(created_at AS CHAR)"
        return [
            Row(
                pk,
                bot,
                _fingerprint(f"{bot} {created} ".encode() + (request or b"")),
                "unknown" if kind is None else kind.decode(errors="replace")[:255],
                request or b"",
                self._problem(request, size),
                created_at=created_at,
            )
            for pk, bot, created, kind, request, size, created_at in self.select_by_id(columns, ids, condition)
        ]

    @staticmethod
    def _problem(request: bytes | None, size: int) -> str:
        if request is None and size:
            return f"The row's request has {size:,} bytes, and the limit is {bodies.largest():,}"
        return "" if request and not request.isspace() else gettext_noop("The row's request is empty")


class History(SourceTable):
    """A table of changes to friends."""

    rows_per_request = payload.MOST_PER_REQUEST
    event_type: ClassVar[str]
    item_column: ClassVar[str]
    """The column with the id of the tag or field."""
    relative_codes: Collection[int] = ()
    """The action codes that only add to a value or subtract from it."""

    @abstractmethod
    def _columns(self) -> str:
        """Returns SQL for the values that `_event` takes. Only the first three go into the fingerprint."""

    @abstractmethod
    def _event(self, about: str, *values: Any) -> bytes: ...

    @property
    def needs_strict_order(self) -> bool:
        return bool(settings.RELAY_LME_ORDERED)

    def read(self, ids: Collection[int], condition: str = "TRUE") -> list[Row]:
        found = self.select_by_id(
            f"id, bot_id, line_user_id, {self._fingerprint_time}, {self._columns()}", ids, condition
        )
        friends = self._friends({values[2] for values in found if values[2] is not None})
        rows = []
        for values in found:
            pk, bot, friend, created, action, item = values[:6]
            fingerprint = _fingerprint(repr(values[1:7]).encode())
            try:
                content = self._event(friends[friend], *values[4:])
            except (KeyError, Unbuildable, TypeError, ValueError) as error:
                rows.append(Row(pk, bot, fingerprint, self.event_type, b"", _problem_of(error, friend), friend=0))
            else:
                overwrites = None if action in self.relative_codes else item
                key = subjects.key(self.number, friend, item)
                rows.append(Row(pk, bot, fingerprint, self.event_type, content, "", friend, overwrites, key, created))
        return rows

    def verify(self) -> None:
        super().verify()
        schema.require(LineUser)

    def _friends(self, ids: Collection[int]) -> dict[int, str]:
        statement = f"SELECT id, {self._as_bytes('line_id')} FROM line_user WHERE {sql.among('id', ids)}"
        found = sql.select(statement, using=self.using) if ids else ()
        texts = ((pk, (line_id or b"").decode(errors="replace")) for pk, line_id in found)
        return {pk: payload.friend(pk, text) for pk, text in texts if text.strip() and "\ufffd" not in text}


class Tags(History):
    model = TagHistory
    number = 2
    event_type = "tag"
    item_column = "tag_id"

    def _columns(self) -> str:
        return "action, tag_id"

    _event = staticmethod(payload.tag)


class FriendInfo(History):
    model = FriendInfoHistory
    number = 3
    event_type = "friend_info"
    item_column = "friend_information_setting_id"
    long_column = "new_value"

    def __init__(self) -> None:
        super().__init__()
        self._actions = settings.RELAY_FRIEND_INFO_ACTIONS
        self.relative_codes = {code for code, action in self._actions.items() if action in RELATIVE_ACTIONS}
        self._option_column = settings.RELAY_FRIEND_INFO_OPTION_COLUMN

    def verify(self) -> None:
        super().verify()
        if self._option_column:
            schema.require_column(self.model, self._option_column, "RELAY_FRIEND_INFO_OPTION_COLUMN")

    @property
    def needs_strict_order(self) -> bool:
        """Points that are added or subtracted supersede nothing, so only their order keeps the sum right."""
        return super().needs_strict_order or bool(self.relative_codes)

    def _columns(self) -> str:
        option = f"`{self._option_column}`" if self._option_column else "NULL"
        value = self._unless_too_large("new_value")
        return f"action, friend_information_setting_id, {value}, {option}, {self._size('new_value')}"

    def _event(self, about: str, *values: Any) -> bytes:
        action, field, value, option, size = values
        event = payload.friend_info(about, self._actions, action, field, value, option)
        if (value is None and size) or payload.EMPTY_SIZE + len(event) > payload.largest_body():
            limit = payload.largest_body()
            raise Unbuildable(Reason(_TOO_LARGE, size=f"{size:,}", limit=f"{limit:,}"))
        return event


def _problem_of(error: Exception, friend: int) -> str:
    """Returns why a history row gives no event."""
    if isinstance(error, KeyError):
        return Reason(_UNKNOWN_FRIEND, friend=friend)
    if isinstance(error, Unbuildable):
        return str(error)
    return gettext_noop("A column is NULL, or holds what is not a whole number or not Unicode")


def _fingerprint(content: bytes) -> int:
    """Links store the result, so neither this function nor its input may change."""
    return int.from_bytes(blake2b(content, digest_size=8).digest(), signed=True)

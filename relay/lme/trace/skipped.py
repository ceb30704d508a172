"""Sends skipped rows after all, as when a customer had switched a channel off by mistake."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256

from django.conf import settings
from django.db import IntegrityError
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from relay.delivery import clock, sql
from relay.delivery.integration.channel import destination_name
from relay.delivery.replays import replay
from relay.lme import channels
from relay.lme.channels import BotChannel
from relay.lme.host import bot_settings
from relay.lme.host.tables import History
from relay.lme.intake.source import Intake
from relay.lme.late import revisions, superseded
from relay.lme.trace import tracing
from relay.lme.trace.entries import Entry
from relay.lme.trace.query import TraceQuery

MAX_ROWS = 10_000
"""The most rows of each table that one action looks at."""

_EVENTS_PER_STEP = 100
_MOST_SEARCHES = 20
_MOST_LATER_ROWS = 20_000_000
"""How many rows of all bots are read to see whether later skipped rows supersede some."""


@dataclass
class Plan:
    """What sending would do. Nothing has happened yet."""

    trace: tracing.Trace
    entries: list[Entry] = field(default_factory=list)
    """The rows that would be sent."""
    destinations: dict[str, int] = field(default_factory=dict)
    """How many of those rows go to each destination."""
    superseded: int = 0
    superseded_beyond_range: bool = False
    """Whether a skipped row that is not sent now supersedes one of the rows."""
    later_skipped: list[tuple[History, dict[int, int]]] = field(default_factory=list)
    """For each table, the rows in stored requests that a later skipped row supersedes, each with that row."""
    too_old: int = 0
    too_far_back: int = 0
    beyond_range: int = 0
    """Events outside the trace that share a request with one inside it. A request is sent whole."""
    blocked: list[str] = field(default_factory=list)
    """A sentence for each channel that would skip its rows again."""

    @property
    def digest(self) -> str:
        """Identifies the set of rows, so that a confirmation can tell whether they are still the same."""
        rows = sorted((entry.table.number, entry.row.id, entry.fingerprint) for entry in self.entries)
        return sha256(repr(rows).encode()).hexdigest()

    def remarks(self) -> list[str]:
        """Returns a sentence for each kind of row that is left out, or sent in addition."""
        left_out = ngettext(
            "%(count)d superseded event is left out.", "%(count)d superseded events are left out.", self.superseded
        )
        too_old = ngettext(
            "%(count)d row is left out, since it is older than the relay's records.",
            "%(count)d rows are left out, since they are older than the relay's records.",
            self.too_old,
        )
        beyond_range = ngettext(
            "%(count)d more event goes too, unless it is superseded, since it is in the same request.",
            "%(count)d more events go too, unless they are superseded, since they are in the same requests.",
            self.beyond_range,
        )
        counted = [(self.superseded, left_out), (self.too_old, too_old), (self.beyond_range, beyond_range)]
        sentences = [text % {"count": count} for count, text in counted if count]
        if self.superseded_beyond_range:
            sentences.append(_("Some are superseded by later skipped rows. Widen the range to send those."))
        if self.too_far_back:
            text = _("Rows of tags and fields that are left out as too far back to check: %(count)s. Use a resync.")
            sentences.append(text % {"count": f"{self.too_far_back:,}"})
        if self.trace.unknown:
            sentences.append(self.trace.unknown)
        return [*sentences, *self.blocked, *(note.text for note in self.trace.notes)]


def plan(query: TraceQuery) -> Plan:
    """Traces the query, and chooses the skipped rows that can be sent."""
    result = Plan(_trace_skipped(query))
    for channel in channels.enabled():
        names = {source.name for source in channel.sources}
        if skipped := [entry for entry in result.trace.entries if entry.can_be_sent and entry.table.name in names]:
            _plan_channel(result, channel, skipped)
    return result


def send(chosen: Plan) -> int:
    """Queues the rows of the plan, and returns how many. A row that has a delivery keeps that one, and its id."""
    sources, enabled = channels.sources(), {channel.name: channel for channel in channels.enabled()}
    rows_in_delivery, by_table = Counter[int](), defaultdict[str, list[int]](list)
    for entry in chosen.entries:
        if entry.delivery:
            rows_in_delivery[entry.delivery.pk] += 1
        else:
            by_table[entry.table.name].append(entry.row.id)
    for table, superseded_by in chosen.later_skipped:
        revisions.note_later_skipped_rows(table, superseded_by)
    queued = 0
    for delivery, rows in sorted(rows_in_delivery.items()):
        if replay.replay([delivery], enabled, skip_superseded=True, never_sent=True).queued:
            queued += rows
    return queued + sum(_take_in(sources[name], sorted(ids)) for name, ids in by_table.items())


def _trace_skipped(query: TraceQuery) -> tracing.Trace:
    """Traces the skipped rows. It goes on where a search was cut, until it has enough or has searched long enough."""
    entries: list[Entry] = []
    part = replace(query, limit=MAX_ROWS, only_skipped=True)
    for _search in range(_MOST_SEARCHES):
        trace = tracing.run(part)
        entries += [entry for entry in trace.entries if entry.can_be_sent]
        if not trace.rest or trace.unreachable or len(entries) >= MAX_ROWS:
            break
        part = replace(part, after=trace.rest)
    return replace(trace, query=query, entries=entries, unknown="" if entries else trace.unknown)


def _plan_channel(result: Plan, channel: BotChannel, skipped: Sequence[Entry]) -> None:
    bot = result.trace.query.bot
    if reason := bot_settings.targets(channel.columns, [bot])[bot].skip_reason:
        text = _("The rows of channel %(channel)s would only be skipped again, so they are left out: %(reason)s.")
        result.blocked.append(text % {"channel": channel.name, "reason": _(reason)})
        return
    # Before this, retention may have removed the delivery that carried the row, or the one that superseded it.
    oldest = clock.now() - settings.RELAY_RETENTION
    recent = [entry for entry in skipped if entry.row.created_at and entry.row.created_at >= oldest]
    current = []
    for source in channel.sources:
        own = [entry for entry in recent if entry.table.name == source.name]
        current += _without_superseded(result, source.table, own) if isinstance(source.table, History) else own
    result.too_old += len(skipped) - len(recent)
    result.entries += current
    requests = {entry.delivery for entry in current if entry.delivery}
    within_range = sum(entry.delivery in requests for entry in skipped)
    result.beyond_range += sum(request.items for request in requests) - within_range
    if current:
        result.destinations[destination_name(channel.name, bot)] = len(current)


def _without_superseded(result: Plan, table: History, entries: Sequence[Entry]) -> list[Entry]:
    """Leaves out the rows that a later row supersedes, even one that was skipped too."""
    lowest_id = table.last_id() - _MOST_LATER_ROWS
    in_reach = [entry for entry in entries if entry.row.id >= lowest_id]
    candidates = [entry for entry in in_reach if not entry.superseded_by]
    # A stored request is sent whole, so its rows beyond the range are judged too.
    requests = {entry.delivery for entry in candidates if entry.delivery}
    in_requests = {change for request in requests for change in revisions.changes_in(table, request)}
    others = {entry.change for entry in candidates if entry.change and not entry.delivery}
    later = superseded.later_skipped(table, in_requests | others)
    result.later_skipped.append((table, {change.row: row for change, row in later.items() if change in in_requests}))
    later_of = {change.row: row for change, row in later.items()}
    current = [entry for entry in candidates if entry.row.id not in later_of]
    in_range = {entry.row.id for entry in entries}
    result.superseded_beyond_range |= any(row in in_range and newer not in in_range for row, newer in later_of.items())
    result.superseded += len(in_reach) - len(current)
    result.too_far_back += len(entries) - len(in_reach)
    return current


def _take_in(source: Intake, ids: Sequence[int]) -> int:
    taken = 0
    for batch in sql.batches(ids, max(source.table.rows_per_request, _EVENTS_PER_STEP)):
        try:
            taken += source.take_skipped(batch)
        except IntegrityError:  # someone else has just sent them
            continue
    return taken

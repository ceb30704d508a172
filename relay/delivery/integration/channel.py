"""`Channel` and `Source`: how the engine sends for one kind of webhook, and finds its work.

A destination is named `<channel>:<number>`, such as `line:12`. A channel's own methods take the numbers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from threading import Event
from typing import NamedTuple

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model

from relay.delivery.integration.catch_up_policy import CatchUpPolicy
from relay.delivery.integration.findings import Problem
from relay.delivery.integration.page_parts import UnseenRow
from relay.delivery.integration.routes import Verdict
from relay.delivery.models import Delivery, ReplayJob


class Outcome(NamedTuple):
    """One attempt, as it is settled. `cause` is empty for a success."""

    destination: int
    at: datetime
    http_status: int | None
    cause: str
    delivery: int
    attempt: int
    """Its number: 1, 2, …"""
    is_replay: bool
    by_catch_up: bool
    ends_delivery: bool
    asks_to_switch_off: bool


class Report(NamedTuple):
    """A finished delivery that is still to be written back."""

    delivery: int
    destination: int
    source: str
    reference: int
    event_type: str
    state: str
    cause: str
    http_status: int | None
    finished_at: datetime


WriteBack = Callable[[Sequence[Report]], Collection[int]]
"""Writes reports out and returns the deliveries it had to leave for later. It may be given any report again."""


class ReplayEnd(NamedTuple):
    """How one replay of a delivery ended."""

    delivery: int
    state: str
    """The result of the replay itself. The delivery returns to its earlier state if the replay failed."""
    cause: str


class Revision(NamedTuple):
    """What is left of a delivery once its superseded events are taken out."""

    body: bytes
    items: int


class Job(NamedTuple):
    """Background work that workers repeat in a thread of its own. It must be safe for two workers to run at once."""

    name: str
    step: Callable[[], bool]
    """Returns True to be called again at once."""
    interval: timedelta
    wakeup: Event | None = None
    """Setting it starts the next step early. A job with one runs in every worker, and any other in one at a time."""
    has_work_due: Callable[[], bool] = lambda: False
    """Whether it is about to queue deliveries. A draining worker waits for that."""


class Description(NamedTuple):
    """How pages name a destination, or what a delivery carries."""

    label: str
    url: str = ""
    """The address of its admin page, if it has one."""


class Unbuildable(Exception):
    """A source row cannot be turned into a request. The message tells operators why."""


@dataclass(frozen=True)
class Unseen:
    """The rows of a source that are not yet taken in."""

    count: int = 0
    """Counted up to the limit that was asked for."""
    oldest: datetime | None = None


class Stuck(NamedTuple):
    """The rows of a source that will not be taken in until someone acts."""

    rows: int
    problem: Problem
    """Its `kind` is `stuck:` and the source's name."""


class Source(ABC):
    """A table, or anything else, from which new deliveries come."""

    name: str
    database: str = DEFAULT_DB_ALIAS
    """The alias of the database that holds its rows."""
    unseen_page: object = ""
    """The address of its own list of unseen rows. Without one, the console shows `list_unseen`."""

    @abstractmethod
    def take_in(self) -> int:
        """Queues some new work and returns how many rows it dealt with. Two workers may run it at once."""

    @abstractmethod
    def unseen(self, limit: int) -> Unseen:
        """Counts the rows that wait to be taken in."""

    def verify(self) -> None:  # noqa: B027
        """Raises `ImproperlyConfigured` if the source cannot work as it is set up."""

    def stuck(self, limit: int) -> Stuck | None:
        """Returns the rows that their writer has left unfinished for too long, if any. It counts up to `limit`."""
        return None

    def awaits_baseline(self) -> bool:
        """Whether the source is left alone until an operator decides about its old rows."""
        return False

    def deliveries_of_row(self, row: int) -> Collection[int]:
        """Returns the keys of the deliveries that carry the row with this id."""
        return list(Delivery.objects.filter(source=self.name, reference=row).values_list("pk", flat=True))

    def rows_named(self, text: str) -> Collection[int]:
        """Returns the rows that an id other than their number names, such as an event's UUID."""
        return ()

    def list_unseen(self, limit: int) -> Sequence[UnseenRow]:
        """Returns the oldest rows that wait to be taken in."""
        return ()

    def describe(self, delivery: Delivery) -> Description:
        """Names what one of its deliveries carries, for the delivery's page."""
        return Description(f"{self.name} {delivery.reference}")


class Channel(ABC):
    """One kind of webhook: its sources, its destinations, and what it does with the results."""

    name: str
    enabled = True
    destination_kind = ""
    """The word by which operational webhooks name its destinations: `bot` gives `bot.failing`, with a `botId`."""
    sources: Sequence[Source] = ()
    databases: Sequence[str] = ()
    """The aliases of the databases that it needs beside the relay's own."""
    tables: Sequence[type[Model]] = ()
    """What it reads in those databases beside its sources. The status says when one cannot be read."""
    write_backs: Sequence[WriteBack] = ()
    """Stages that each report passes through in turn. They run apart, as they may need different databases."""
    jobs: Sequence[Job] = ()
    catch_up: CatchUpPolicy | None = None
    """With a policy, `catching_up.Scheduler.job` must be among its jobs."""
    supersedes_events = False
    """Whether `revise` can take events out. The console then offers that choice before a replay."""

    # Sending

    @abstractmethod
    def resolve(self, destinations: Collection[int]) -> Mapping[int, Verdict]:
        """Returns a verdict for each destination, from settings read now."""

    def owners(self, destinations: Collection[int]) -> Mapping[int, int]:
        """Returns the customer of each destination. One that is left out is a customer of its own."""
        return {}

    def verify(self) -> None:  # noqa: B027
        """Raises `ImproperlyConfigured` if the channel cannot work as it is set up."""

    def before_sending(self) -> None:  # noqa: B027
        """Is called before a worker's first claim on a new connection. The database may have gone back in time."""

    def settled(self, outcomes: Sequence[Outcome]) -> None:  # noqa: B027
        """Is told of attempts exactly once, in the transaction that settles them."""

    # Replays

    def rebuild(self, delivery: Delivery) -> bytes:
        """Returns the body for a delivery that has none."""
        raise Unbuildable(delivery.detail)

    def queue_missing(self, job: ReplayJob) -> bool:
        """Takes one step of a job that sends a destination what it never got. Returns True after the last step."""
        return True

    def replay_key_sets(self, deliveries: Sequence[Delivery]) -> Mapping[int, Collection[int]]:
        """Returns the keys under which these deliveries are queued again, in a channel that uses key sets."""
        return {}

    def revise(self, deliveries: Sequence[Delivery]) -> Mapping[int, Revision | None]:
        """Takes superseded events out. It is called before each attempt of a replay that skips them.

        Returns, by key, what is left of each delivery that changes, or None if nothing is left. It runs in the
        transaction that stores the new bodies.
        """
        return {}

    def count_superseded(self, deliveries: Collection[int]) -> int:
        """Returns how many events `revise` would take out of these deliveries now."""
        return 0

    def replays_ended(self, ends: Sequence[ReplayEnd]) -> None:  # noqa: B027
        """Is told of the end of each replay exactly once, in the transaction that ends it."""

    # Retention

    def still_needed(self, deliveries: Collection[int]) -> Collection[int]:
        """Returns those of these finished deliveries that retention must keep."""
        return ()

    def forget(self, deliveries: Collection[int]) -> None:  # noqa: B027
        """Removes the channel's own records of deliveries, in the transaction that removes them."""

    # What operators see

    def describe(self, destinations: Collection[int]) -> Mapping[int, Description]:
        """Returns a label and a link for each destination, even for one that no longer exists."""
        return {number: Description(destination_name(self.name, number)) for number in destinations}

    def existing(self, destinations: Collection[int]) -> Collection[int]:
        """Returns those of the destinations that exist."""
        return destinations


def destination_name(channel: str, number: int) -> str:
    return f"{channel}:{number}"


def channel_of(destination: str) -> str:
    return destination.partition(":")[0]


def number_of(destination: str) -> int:
    return int(destination.partition(":")[2])

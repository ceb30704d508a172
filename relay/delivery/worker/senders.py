"""The threads that sign and POST. They start when needed, end when idle, and use no database."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import zip_longest
from time import monotonic
from typing import NamedTuple

from relay.delivery import clock
from relay.delivery.integration.routes import Hold, Message, Route
from relay.delivery.queue.claims import Claim
from relay.delivery.queue.settle import ClaimResult, LocalFault, Release, Sent
from relay.delivery.scheduling.records import WIDEST_WINDOW, Slot
from relay.delivery.scheduling.room import Tier
from relay.delivery.worker.busy_hosts import BusyHosts
from relay.delivery.worker.pacing import ProcessorLoad, StartLimit
from relay.reasons import Reason, gettext_noop
from relay.transport import Client, Failure
from relay.transport.urls import Origin

# How long each counts against its limit.
HANDSHAKE_SECONDS, _INSTANT_REQUEST_SECONDS = 0.04, 0.01
_IDLE_SECONDS = 30
_NO_THREADS = "The worker cannot start another thread"


class Request(NamedTuple):
    """A claimed delivery that waits for a thread."""

    claim: Claim
    route: Route
    slot: Slot
    start_by: float
    """After this, by the monotonic clock, its route is too old to use."""
    has_backlog: bool
    """Requests of destinations without a backlog do not queue behind those that have one."""
    successors: deque[Claim] | None = None
    """The next deliveries of its key, which may go by the same route."""

    @property
    def is_express(self) -> bool:
        return self.slot.tier is Tier.EXPRESS


class Senders:
    """A pool of threads. Requests wake one thread, and that one wakes the next if requests remain.

    So quick receivers are served by few threads and connections, and slow ones by as many as they keep busy.
    """

    def __init__(self, client: Client, on_done: Callable[[Request, ClaimResult], None]) -> None:
        self._client, self._on_done = client, on_done
        self._lock = threading.Lock()
        self._express: deque[Request] = deque()
        """Requests of the tier EXPRESS. They are few, and wait only for their own host."""
        self._without_backlog: deque[Request] = deque()
        self._ordinary: deque[Request] = deque()
        self._unconnected: deque[Request] = deque()
        """Requests that need a new connection, and wait for their turn at a handshake."""
        self._queues = (self._express, self._without_backlog, self._ordinary, self._unconnected)
        self._busy_hosts = BusyHosts[Request]()
        load = ProcessorLoad()
        # A handshake costs as much processor time as ten requests on a kept connection.
        self._handshakes = StartLimit(load, most_if_busy=2, most=8)
        # These threads will be free at once. More of them would only take the interpreter from each other.
        self._instant_requests = StartLimit(load, most_if_busy=2, most=2)
        self._idle_threads: list[threading.Lock] = []
        self._is_waking = False
        self._lacks_threads = False
        self.started = 0
        """About how many requests have been started. Threads may miss each other's additions."""

    @property
    def waiting(self) -> int:
        return sum(map(len, self._queues)) + self._busy_hosts.waiting

    @property
    def waiting_for_handshake(self) -> int:
        return len(self._unconnected)

    def submit(self, requests: Sequence[Request]) -> None:
        for request in _destinations_in_turn(requests):
            if request.is_express:
                self._express.append(request)
            else:
                (self._ordinary if request.has_backlog else self._without_backlog).append(request)
        self._wake_one()

    def check(self) -> None:
        """Gives up the requests that have waited too long, and wakes a thread for the rest. Call it often."""
        self._try_again(self._busy_hosts.take_from_silent_hosts())
        for queue in self._queues:
            with suppress(IndexError):  # a thread has emptied the queue
                while monotonic() > queue[0].start_by:
                    self._on_done(queue.popleft(), LocalFault(_NO_THREADS) if self._lacks_threads else Release())
        self._wake_one()

    def _has_request_to_start(self) -> bool:
        if self._express:
            return True
        is_ready = self._without_backlog or self._ordinary or (self._unconnected and self._handshakes.has_room())
        return bool(is_ready) and self._instant_requests.has_room()

    def _wake_one(self) -> None:
        if not self._has_request_to_start():
            return
        with self._lock:
            if self._is_waking:
                return
            self._is_waking = True
            if self._idle_threads:
                self._idle_threads.pop().release()
                return
        try:
            threading.Thread(target=self._work, name="sender", daemon=True).start()
            self._lacks_threads = False
        except (RuntimeError, MemoryError):  # the requests wait for the threads that there are
            self._lacks_threads, self._is_waking = True, False

    def _work(self) -> None:
        wakeup = threading.Lock()
        wakeup.acquire()
        while True:
            self._is_waking = False
            while self._send_next():
                pass
            if not self._sleep(wakeup):
                return

    def _sleep(self, wakeup: threading.Lock) -> bool:
        """Waits to be woken. Returns False if that did not happen in time, and the thread should end."""
        with self._lock:
            self._idle_threads.append(wakeup)
        self._wake_one()  # a request may have come since this thread last looked
        if wakeup.acquire(timeout=_IDLE_SECONDS):
            return True
        with self._lock:
            if wakeup.acquire(blocking=False):
                return True
            self._idle_threads.remove(wakeup)
            return False

    def _send_next(self) -> bool:
        """Deals with one request. Returns False if there is none that may start."""
        if not (request := self._take()):
            return False
        origin = self._client.origin(request.route.url, request.route.credentials)
        if origin is None or self._client.pool.reserve(origin):
            self._send_and_report(request, origin)
            self._client.pool.end_reservation()
        elif not request.is_express and not self._handshakes.has_room():
            (self._unconnected.append if request.has_backlog else self._unconnected.appendleft)(request)
        elif self._busy_hosts.start_handshake(origin, request, goes_first=not request.has_backlog):
            self._connect_and_send(request, origin)
        return True

    def _connect_and_send(self, request: Request, origin: Origin) -> None:
        has_ended = False

        def end_handshake(connected: bool = True) -> None:
            nonlocal has_ended
            if not has_ended:
                has_ended = True
                self._handshakes.end()
                self._try_again(self._busy_hosts.end_handshake(origin, connected=connected))
                self._wake_one()

        self._handshakes.start(HANDSHAKE_SECONDS)
        self._send_and_report(request, origin, end_handshake)
        end_handshake(connected=False)

    def _send_and_report(
        self, request: Request, origin: Origin | None, on_connected: Callable[[], None] | None = None
    ) -> None:
        destination = request.slot.destination
        if destination.is_instant:
            self._instant_requests.start(_INSTANT_REQUEST_SECONDS)
        if not self._is_waking:
            self._wake_one()
        destination.sending.add(request.claim.delivery)
        result = self._send(request, on_connected) if len(destination.sending) <= WIDEST_WINDOW else Release()
        destination.sending.discard(request.claim.delivery)
        self._instant_requests.end()
        if origin and isinstance(result, Sent) and result.result.status:
            self._try_again(self._busy_hosts.note_answer(origin))
        self._on_done(request, result)

    def _try_again(self, requests: Sequence[Request]) -> None:
        """Puts requests that have waited for a busy host at the front."""
        for request in reversed(requests):
            (self._express if request.is_express else self._unconnected).appendleft(request)

    def _take(self) -> Request | None:
        with suppress(IndexError):  # another thread was quicker
            if self._express:
                return self._express.popleft()
        if not self._instant_requests.has_room():
            return None
        with suppress(IndexError):
            if self._without_backlog:
                return self._without_backlog.popleft()
        with suppress(IndexError):
            if self._unconnected and (not self._needs_handshake(self._unconnected[0]) or self._handshakes.has_room()):
                return self._unconnected.popleft()
        with suppress(IndexError):
            return self._ordinary.popleft()
        return None

    def _needs_handshake(self, request: Request) -> bool:
        origin = self._client.origin(request.route.url, request.route.credentials)
        return origin is not None and not self._client.pool.has_idle(origin)

    def _send(self, request: Request, on_connected: Callable[[], None] | None) -> ClaimResult:
        claim, route, body = request.claim, request.route, request.claim.body or b""
        if (now := monotonic()) > request.start_by:
            return Release()
        request.slot.sent_at, started = now, clock.now()
        self.started += 1
        try:
            headers = route.sign(
                Message(claim.uuid, claim.event_type, body, claim.attempts + 1, started, claim.event_id)
            )
        except MemoryError:
            return LocalFault("The worker is out of memory")
        except (Exception, SystemExit) as error:  # a contract may be the user's own code
            return Hold(
                Reason(gettext_noop("Signing raised %(error)s"), error=type(error).__name__), timedelta(minutes=1)
            )
        if claim.content_type:
            headers = {**headers, "Content-Type": claim.content_type}
        result = self._client.post(
            route.url,
            headers,
            body,
            route.policy.timeout,
            on_connected,
            allow_http=route.allow_http,
            keeps_reply=claim.event_type == route.test_type,
            credentials=route.credentials,
        )
        if result.failure is Failure.LOCAL:
            return LocalFault(result.detail)
        return Sent(started, clock.now(), result, route)


def _destinations_in_turn(requests: Sequence[Request]) -> list[Request]:
    """Spreads each destination's requests out, so that one can use the connection that the one before it has left."""
    by_destination = defaultdict(list)
    for request in requests:
        by_destination[request.claim.destination].append(request)
    return [request for turn in zip_longest(*by_destination.values()) for request in turn if request]

"""Runs the demo: sets it up, sends and checks one round of events, then keeps sending until it is stopped."""

import os
import random
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from subprocess import Popen
from time import monotonic, sleep

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from requests import RequestException

from relay.demo import account, bots, first_round, formatting, healing, outage, services
from relay.demo.receiver import TEST_BODY, Arrival, Receiver
from relay.demo.sandbox import Sandbox
from relay.lme.policies import ATTEMPTS

_USER = "demo"
_ROUND_SECONDS = 90
_EVENT_SECONDS = 1.5
# How often each sample bot has something to send.
_WEIGHTS = (6, 3, 1, 1)


class DemoRunner:
    def __init__(self, sandbox: Sandbox, print_line: Callable[[str], None]) -> None:
        self._sandbox, self._print = sandbox, print_line
        self._receiver = Receiver(sandbox.certificate)
        self._processes: dict[str, Popen[bytes]] = {}
        settings.RELAY_ALLOWED_PORTS = [self._receiver.server_port]
        os.environ["RELAY_ALLOWED_PORTS"] = str(self._receiver.server_port)

    def run(self, port: int, *, once: bool) -> None:
        self._print("Setting up sample databases, an HTTPS receiver and a worker, all on this machine...")
        call_command("migrate", verbosity=0)
        with ExitStack() as stack:
            web = services.web_server(0 if once else port)
            for server in (self._receiver, web):
                stack.enter_context(services.serving(server))
            bots.install(self._receiver, [*bots.SAMPLES, outage.BOT])
            sample_account = account.install(self._receiver, f"http://127.0.0.1:{web.server_port}")
            healing.install(self._receiver, sample_account)
            for command in ["relay_worker"] if once else ["relay_worker", "qcluster"]:
                self._processes[command] = stack.enter_context(services.running(command))
            if self._first_round(sample_account) and not once:
                self._print_instructions(sample_account)
                self._send_until_stopped(sample_account)
            elif once and self._sandbox.stopping:
                raise CommandError("The demo was stopped before its round ended.")
        if not once:
            self._print("\nThe demo has stopped.")

    def _first_round(self, sample_account: account.SampleAccount) -> bool:
        """Sends the first round and prints how it ended. Returns False if the demo was told to stop."""
        first_round.send(sample_account)
        self._print(formatting.HEADING)
        arrivals: list[Arrival] = []
        deadline, ended = monotonic() + _ROUND_SECONDS, False
        while not ended and monotonic() < deadline:
            if not self._wait_a_moment():
                return False
            outage.advance(self._receiver)
            ended = first_round.has_ended(arrivals)
            for arrival in self._arrivals():
                arrivals.append(arrival)
                healing.on_arrival(arrival, self._receiver, sample_account)
                self._print(formatting.arrival_line(arrival))
        outcomes = list(first_round.outcomes(arrivals))
        self._print("")
        for outcome in outcomes:
            self._print(formatting.outcome_line(outcome))
        if not all(outcome.is_expected for outcome in outcomes):
            raise CommandError("The round did not end as expected.")
        self._print("\nEverything ended as expected.")
        return True

    def _print_instructions(self, sample_account: account.SampleAccount) -> None:
        password = secrets.token_hex(8)
        User.objects.create_superuser(_USER, password=password)
        instructions = formatting.INSTRUCTIONS.format(
            origin=sample_account.origin,
            user=_USER,
            password=password,
            portal=sample_account.portal_link(),
            key=sample_account.platform_key,
            curl=sample_account.curl,
            stock_client=sample_account.stock_client,
        )
        self._print(instructions)

    def _send_until_stopped(self, sample_account: account.SampleAccount) -> None:
        """Prints only what the visitor caused, so that the password stays on the screen."""
        next_event = monotonic()
        while self._wait_a_moment():
            if monotonic() >= next_event:
                next_event = monotonic() + _EVENT_SECONDS
                (bot,) = random.choices(bots.SAMPLES, _WEIGHTS)
                activity = random.choice(bots.ACTIVITIES)
                activity(bot)
                if random.random() < 0.2:
                    with suppress(RequestException):  # the visitor may have revoked the key
                        sample_account.publish()
            for arrival in self._arrivals():
                if _is_from_visitor(arrival):
                    self._print(formatting.arrival_line(arrival))

    def _arrivals(self) -> Iterator[Arrival]:
        while not self._receiver.arrivals.empty():
            yield self._receiver.arrivals.get()

    def _wait_a_moment(self) -> bool:
        """Sleeps briefly. Returns False once the demo is told to stop, and raises if one of its processes has ended."""
        sleep(0.1)
        if self._sandbox.stopping:
            return False
        for command, process in self._processes.items():
            if process.poll() is not None:
                raise CommandError(f"The demo's {command} ended with status {process.returncode}.")
        return True


def _is_from_visitor(arrival: Arrival) -> bool:
    """Returns whether the visitor caused this request, by a replay, a test or a published event."""
    hook = arrival.hook
    # The worker keeps trying a receiver that is down by itself.
    is_replay = not hook.down and arrival.attempt > min(len(hook.refusals) + 1, ATTEMPTS)
    is_published = hook.owner == account.NAME and account.SAMPLE_TYPE.encode() not in arrival.body
    return is_replay or is_published or arrival.body == TEST_BODY

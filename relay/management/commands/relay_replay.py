from argparse import ArgumentParser
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.core.management.base import CommandError
from django.db.models import Count, QuerySet
from tqdm import tqdm

from relay.delivery import clock
from relay.delivery.causes import Cause
from relay.delivery.integration.registry import active_sources
from relay.delivery.models import Delivery, ReplayJob
from relay.delivery.queue import ordering
from relay.delivery.replays import replay_jobs
from relay.delivery.replays.replay import replayable
from relay.delivery.worker import schema
from relay.management.arguments import agrees, argument, end_time, host_time
from relay.management.base import RelayCommand
from relay.operations import parsing, replays
from relay.operations.formatting import counted, wall_time
from relay.text import tidy

_BY = "relay_replay"


def _choice(text: str) -> str:
    """Reads the name of a source or a cause, in any letter case and with any separator."""
    return tidy(text).lower().replace("-", "_").replace(" ", "_")


class Command(RelayCommand):
    help = "Sends deliveries again with the same id and bytes: those named, or all that failed in a time range."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("ids", nargs="*", type=argument(parsing.delivery_id), metavar="DELIVERY_ID")
        parser.add_argument(
            "--since", type=host_time, metavar="TIME", help="like '2026-12-01 09:00', or 2h for 2 hours ago"
        )
        parser.add_argument("--until", type=end_time, metavar="TIME", help="the last minute or day; now if left out")
        parser.add_argument(
            "--destination",
            "--bot",
            type=argument(parsing.destinations),
            help="only a bot (12), one of its channels (line:12) or an endpoint (endpoint:3)",
        )
        parser.add_argument("--source", type=_choice, choices=list(active_sources()))
        parser.add_argument("--cause", type=_choice, choices=Cause.values)
        superseded = parser.add_mutually_exclusive_group()
        superseded.add_argument(
            "--skip-superseded",
            action="store_true",
            default=True,
            help="leave out events that newer ones have replaced; this is the default",
        )
        superseded.add_argument(
            "--keep-superseded",
            action="store_false",
            dest="skip_superseded",
            help="send those too, though they may undo the newer ones",
        )
        parser.add_argument("--dry-run", action="store_true", help="only count")
        parser.add_argument("--yes", "--noinput", action="store_true", help="do not ask")

    def handle(self, *args: Any, ids: list[str], since: datetime | None, **options: Any) -> None:
        has_filters = any(options[name] for name in ("until", "destination", "source", "cause"))
        if bool(ids) == bool(since) or (ids and has_filters):
            raise CommandError("Give either delivery ids, or --since TIME with any of the other filters.")
        schema.verify()
        if since:
            self._replay_failures(since, options)
        else:
            self._replay_named(ids, options)

    def _replay_named(self, ids: list[str], options: Mapping[str, Any]) -> None:
        named = Delivery.objects.filter(uuid__in=ids)
        found = dict(named.values_list("uuid", "pk"))
        if unknown := [uuid for uuid in ids if uuid not in found]:
            raise CommandError(f"There is no delivery {unknown[0]}. Retention may have removed it.")
        states = dict(replayable(named).values_list("state").annotate(Count("pk")))
        if self._confirm(f"of the {len(found):,} named can be replayed", states, replayable(named), options):
            self._run(replay_jobs.create_for(found.values(), _BY, skip_superseded=options["skip_superseded"]))

    def _replay_failures(self, since: datetime, options: Mapping[str, Any]) -> None:
        until = options["until"] or clock.now()
        if since >= until:
            raise CommandError(f"--since must be before {wall_time(until)}, the end of the range.")
        destinations, source, cause = options["destination"] or (), options["source"] or "", options["cause"] or ""
        failures = replay_jobs.Failures(since, until, destinations, source, cause)
        which = f"failed between {wall_time(since)} and {wall_time(until)}"
        if self._confirm(which, failures.by_cause(), failures.deliveries(), options):
            self._run(replay_jobs.create(failures, _BY, skip_superseded=options["skip_superseded"]))

    def _run(self, job: ReplayJob) -> None:
        try:
            with tqdm(total=job.total, unit=" deliveries", disable=None) as progress:
                for processed in replay_jobs.steps(job.pk):
                    progress.update(processed)
        except KeyboardInterrupt:
            replay_jobs.stop(job.pk)
        job.refresh_from_db()
        self.stdout.write(f"{counted(job.queued)} queued again.")
        if job.unbuildable:
            self.stdout.write(f"{job.unbuildable:,} still cannot be built.")
        if job.not_ready:
            reasons = "waiting already, not yet written back, or of a channel not in use"
            self.stdout.write(f"{job.not_ready:,} left out: {reasons}.")
        if job.stopped:
            raise CommandError("It did not finish. It was stopped. Run this again for the rest.")
        if not job.finished_at:
            raise CommandError(f"It did not finish. {job.trouble} A worker will do the rest when it can.")

    def _confirm(
        self, which: str, counts: Mapping[str, int], deliveries: QuerySet[Delivery], options: Mapping[str, Any]
    ) -> bool:
        """Prints what would be replayed, and returns whether to go on. It raises if the operator says no."""
        self.stdout.write(f"{counted(sum(counts.values()))} {which}.")
        for kind, count in counts.items():
            self.stdout.write(f"  {count:>9,}  {kind}")
        if counts and options["skip_superseded"]:
            self.stdout.write(f"Superseded events to leave out: {replays.count_superseded(deliveries):,}.")
        if overtaken := ordering.count_overtaken(deliveries):
            self.stdout.write(f"Sent although a later event of their ordering key has arrived: {overtaken:,}.")
        if not counts or options["dry_run"]:
            self.stdout.write("Nothing was replayed.")
            return False
        self.stdout.write(f"{replays.SAME_ID_NOTE} {replays.ORDER_WARNING}")
        if not (options["yes"] or agrees("Replay them?")):
            raise CommandError("Nothing was replayed. Answer yes, or pass --yes.")
        return True

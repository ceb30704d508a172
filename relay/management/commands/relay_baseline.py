from argparse import ArgumentParser
from datetime import datetime
from typing import Any

from django.core.management.base import CommandError
from tqdm import tqdm

from relay.delivery import clock
from relay.delivery.worker import schema
from relay.lme import channels
from relay.lme.host import time_shift, wall_clock
from relay.lme.intake import baseline
from relay.lme.intake.first_start import RECENT
from relay.lme.intake.source import Intake
from relay.management.arguments import host_time
from relay.management.base import RelayCommand
from relay.operations.formatting import counted


class Command(RelayCommand):
    help = "Shows the unseen rows of each source table, and decides what a first start does with them."
    refusals = (baseline.BaselineError,)

    def add_arguments(self, parser: ArgumentParser) -> None:
        decision = parser.add_mutually_exclusive_group()
        decision.add_argument(
            "--skip-before",
            type=host_time,
            metavar="TIME",
            help="skip rows that are undated or older than this, on the host's wall clock unless it has an offset",
        )
        decision.add_argument("--send-all", action="store_true", help="send every unseen row, however old")
        parser.add_argument(
            "--table",
            action="append",
            type=lambda name: name.strip().lower(),
            help="decide for this table only, even if it has started; may be repeated",
        )
        parser.add_argument(
            "--trust-dates", action="store_true", help="skip even if the dates seem to be in the wrong time zone"
        )

    def handle(
        self,
        *args: Any,
        skip_before: datetime | None,
        send_all: bool,
        table: list[str] | None,
        trust_dates: bool,
        **options: Any,
    ) -> None:
        chosen = self._choose(table)
        undecided = [source for source in chosen if table or not source.baseline_guard.has_started()]
        if skip_before:
            baseline.refuse_future(skip_before)
            if not trust_dates:
                baseline.refuse_shifted_dates(undecided, skip_before)
        for source in chosen:
            older = self._show(source, skip_before or clock.now() - RECENT)
            if source not in undecided:
                self.stdout.write("  It has started, so all of these are sent. To skip some, name it with --table.")
            elif skip_before:
                self._skip(source, skip_before, older)
            elif send_all:
                baseline.send_all(source)
                self.stdout.write("  All will be sent.")
            elif source.awaits_baseline():
                self.stdout.write("  It awaits a baseline: run this again with --skip-before TIME or --send-all.")
            else:
                self.stdout.write("  It needs no baseline.")

    def _choose(self, names: list[str] | None) -> list[Intake]:
        """Returns the sources that were named, or else all, having checked their tables."""
        sources = channels.sources()
        if unknown := set(names or ()) - sources.keys():
            raise CommandError(f"{min(unknown)!r} is not a source table. Those in use: {', '.join(sources) or 'none'}.")
        chosen = [sources[name] for name in dict.fromkeys(names or sources)]
        if not chosen:
            self.stdout.write("RELAY_CHANNELS is empty, so no table needs a baseline.")
        schema.verify()
        for source in chosen:
            source.verify()
        return chosen

    def _show(self, source: Intake, before: datetime) -> int:
        unseen, older, oldest = baseline.count(source, before)
        since = f"; the oldest is from {wall_clock.write(oldest)}" if oldest else ""
        old = f"{older:,} of them undated or before {wall_clock.write(before)}"
        self.stdout.write(f"{source.name}: {counted(unseen, 'unseen row', 'unseen rows')}, {old}{since}")
        if problem := time_shift.find(source.table):
            self.stdout.write(self.style.WARNING(f"  {problem}"))
        return older

    def _skip(self, source: Intake, before: datetime, total: int) -> None:
        try:
            with tqdm(total=total, desc=f"  {source.name}", unit=" rows", disable=not total) as progress:
                for skipped in baseline.skip_before(source, before):
                    progress.update(skipped)
        except KeyboardInterrupt:
            raise CommandError(f"Interrupted. {source.name} waits until you run this command again.") from None
        self.stdout.write(f"  {counted(total, 'is', 'are')} skipped, and the rest will be sent.")

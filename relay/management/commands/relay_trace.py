import json
from argparse import ArgumentParser
from datetime import datetime
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from relay.delivery import clock
from relay.delivery.worker import schema
from relay.languages import zoned_time
from relay.lme.admin.pages import parse_bot
from relay.lme.trace import query, report, skipped, tracing
from relay.management.arguments import agrees, argument, end_time, host_time
from relay.management.base import RelayCommand
from relay.operations import parsing


def _limit(text: str) -> int:
    if not 1 <= (limit := parsing.number(text)) <= skipped.MAX_ROWS:
        raise ValueError(f"Write a number from 1 to {skipped.MAX_ROWS}.")
    return limit


class Command(RelayCommand):
    help = "Lists a bot's source rows in a time range, each with what became of it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--bot", type=argument(parse_bot), required=True)
        parser.add_argument(
            "--since",
            type=host_time,
            required=True,
            metavar="TIME",
            help="like '2026-12-01 14:00', or 2h",
        )
        parser.add_argument("--until", type=end_time, metavar="TIME", help="the last minute or day; now if left out")
        parser.add_argument("--friend", type=argument(query.parse_friend), help="L Message's number, or a LINE user id")
        parser.add_argument("--limit", type=argument(_limit), default=1000, help="rows of each table (default: 1000)")
        parser.add_argument(
            "--after", type=argument(query.parse_position), metavar="POSITION", help="go on where a trace stopped"
        )
        mode = parser.add_mutually_exclusive_group()
        mode.add_argument("--json", action="store_true", help="print one JSON object")
        mode.add_argument("--send-skipped", action="store_true", help="count the skipped rows, ask, and send them")
        parser.add_argument("--values", action="store_true", help="also print fields' values and messages' text")
        parser.add_argument("--yes", "--noinput", action="store_true", help="with --send-skipped: do not ask")

    def handle(self, *args: Any, bot: int, since: datetime, until: datetime | None, **options: Any) -> None:
        until = until or clock.now()
        if since > until:
            raise CommandError(f"--since must be before {zoned_time(until)}, the end of the range.")
        if not settings.RELAY_CHANNELS:
            raise CommandError("RELAY_CHANNELS is empty, so there are no L Message rows to trace.")
        schema.verify()
        trace_query = query.TraceQuery(bot, since, until, options["friend"], options["after"] or {}, options["limit"])
        if options["send_skipped"]:
            self._send_skipped(trace_query, agreed=options["yes"])
            return
        trace = tracing.run(trace_query)
        if options["json"]:
            self.stdout.write(json.dumps(report.as_json(trace, with_values=options["values"]), indent=2))
        else:
            self.stdout.write("\n".join(report.as_lines(trace, with_values=options["values"])))
        if trace.unreachable:
            raise CommandError("Not every table could be searched.")

    def _send_skipped(self, trace_query: query.TraceQuery, *, agreed: bool) -> None:
        plan = skipped.plan(trace_query)
        self.stdout.write("\n".join([f"Skipped rows that can be sent: {len(plan.entries):,}.", *plan.remarks()]))
        if plan.trace.rest:
            self.stdout.write(f"For the rest, run this again with --after {query.format_position(plan.trace.rest)}")
        if not plan.entries:
            return
        if not (agreed or agrees(f"Send them to {' and '.join(plan.destinations)}?")):
            raise CommandError("Nothing was sent. Answer yes, or pass --yes.")
        # The question may have been open for long, and newer rows may have superseded some meanwhile.
        if not agreed and skipped.plan(trace_query).digest != plan.digest:
            raise CommandError("Nothing was sent, since the rows have changed meanwhile. Run this again.")
        self.stdout.write(f"Rows queued: {skipped.send(plan):,}.")

from argparse import ArgumentParser
from time import sleep
from typing import Any

from django.core.management.base import CommandError
from tqdm import tqdm

from relay.delivery.models import Worker
from relay.delivery.worker import schema
from relay.lme.admin.pages import parse_bot
from relay.lme.models import Resync
from relay.lme.resync import report, resyncs
from relay.lme.trace.query import parse_friend
from relay.management.arguments import agrees, argument
from relay.management.base import RelayCommand
from relay.operations.formatting import counted

_POLL_SECONDS = 0.5


class Command(RelayCommand):
    help = "Repairs a customer's copy: sends the newest state of each tag and field of a bot's friends."
    refusals = (resyncs.Refused,)

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--bot", type=argument(parse_bot), required=True)
        parser.add_argument("--friend", type=argument(parse_friend), help="L Message's number, or a LINE user id")
        parser.add_argument("--yes", "--noinput", action="store_true", help="do not ask")
        mode = parser.add_mutually_exclusive_group()
        mode.add_argument("--wait", action="store_true", help="show the progress until workers have sent it all")
        mode.add_argument("--cancel", action="store_true", help="cancel the bot's unfinished resyncs")

    def handle(self, *args: Any, bot: int, friend: int | str | None, **options: Any) -> None:
        schema.verify()
        if options["cancel"]:
            self._cancel(bot, friend)
            return
        if resync := resyncs.under_way(bot, friend):
            self.stdout.write(f"{resync} of these friends is under way already. --cancel stops it.")
        else:
            resync = self._start(bot, friend, agreed=options["yes"])
        if not resync.finished_at and not Worker.objects.alive().exists():
            self.stdout.write("No worker is alive, so nothing is sent until one runs.")
        if options["wait"] and not resync.finished_at:
            self._wait(resync)

    def _start(self, bot: int, friend: int | str | None, *, agreed: bool) -> Resync:
        resync = self._count(resyncs.start(bot, friend, "relay_resync", confirmed=agreed))
        self.stdout.write("\n".join([f"Events to send to bot {bot}: {resync.events:,}.", *report.remarks(resync)]))
        if not resync.events:
            return resync
        if not agreed and not agrees("Send them?"):
            resyncs.cancel(resync.pk)
            raise CommandError("Nothing was sent. Answer yes, or pass --yes.")
        if not agreed and not resyncs.confirm(resync.pk):
            raise CommandError("Nothing was sent, since the count is out of date. Run this again.")
        self.stdout.write(f"{resync} has started. Workers send it, and --wait or the admin shows how far it is.")
        return resync

    def _count(self, resync: Resync) -> Resync:
        try:
            with tqdm(total=1, desc="Counting", bar_format="{l_bar}{bar}| {remaining}", disable=None) as progress:
                for step in resyncs.count(resync.pk):
                    progress.update(resyncs.share_read(step) - progress.n)
        except KeyboardInterrupt:
            resyncs.cancel(resync.pk)
        resync.refresh_from_db()
        if resync.state == Resync.State.CANCELLED:
            raise CommandError(f"{resync} was cancelled. {resync.reason}".strip())
        return resync

    def _wait(self, resync: Resync) -> None:
        try:
            with tqdm(desc="Sending", unit=" tags and fields", disable=None) as progress:
                while not resync.finished_at:
                    sleep(_POLL_SECONDS)
                    resync.refresh_from_db()
                    progress.total = resync.subjects
                    progress.update(resync.subjects_done - progress.n)
        except KeyboardInterrupt:
            raise CommandError(f"{resync} goes on. --cancel stops it.") from None
        events = report.events(resync)
        self.stdout.write(f"Delivered: {events.delivered:,}. Failed: {events.failed:,}. Not sent: {events.not_sent:,}.")
        for sentence in report.remarks(resync):
            self.stdout.write(sentence)
        if resync.state == Resync.State.CANCELLED:
            raise CommandError(f"{resync} was cancelled. {resync.reason}".strip())
        if events.failed or events.not_sent:
            raise CommandError("Not all of it has arrived. Run this again once the receiver works.")

    def _cancel(self, bot: int, friend: int | str | None) -> None:
        unfinished = Resync.objects.filter(bot=bot, finished_at=None)
        if friend is not None:
            unfinished = unfinished.filter(friend=friend)
        count = sum(map(resyncs.cancel, unfinished.values_list("pk", flat=True)))
        self.stdout.write(f"{counted(count, 'resync was', 'resyncs were')} cancelled.")

"""What has become of a replay job's deliveries, for its page."""

from dataclasses import dataclass
from typing import NamedTuple

from django.utils.translation import gettext as _

from relay.console.display.tags import cause_label
from relay.console.engine import replay_summaries
from relay.delivery.models import Queued, ReplayJob
from relay.delivery.replays import replay_jobs


@dataclass(frozen=True)
class Line:
    label: str
    count: int
    tone: str = ""
    """A class of the style sheet."""
    reason: str = ""


class Report(NamedTuple):
    badge: str
    """The job's state in a few words."""
    tone: str
    lines: list[Line]
    obstacles: list[str]
    """Why what is left is not being sent."""
    is_running: bool


def read(job: ReplayJob) -> Report:
    results = replay_jobs.results(job)
    is_running = not job.finished_at or results.waiting > 0
    waiting_for = Queued.objects.filter(job_id=job.pk).values_list("destination", flat=True).distinct()
    obstacles = replay_summaries.obstacles(list(waiting_for)) if is_running else []
    if is_running:
        badge, tone = (_("Waiting"), "held") if obstacles else (_("Running"), "pending")
    elif job.stopped:
        badge, tone = _("Stopped"), ""
    elif results.superseded == job.done > 0:
        badge, tone = _("Nothing needed to be sent"), ""
    elif results.delivered + results.superseded == job.done > 0:
        badge, tone = _("Done"), "delivered"
    elif results.delivered:
        badge, tone = _("Partly delivered"), "held"
    elif job.queued > _accounted_for(results):
        badge, tone = _("Queued"), ""
    else:
        badge, tone = _("Nothing was delivered"), "failed"
    return Report(badge, tone, _lines(job, results), obstacles, is_running)


def _lines(job: ReplayJob, results: replay_jobs.Results) -> list[Line]:
    failed_again, left_out = _("Failed again"), _("Left out")
    not_ready = _("Waiting already, not yet written back, or of a channel that is not in use")
    others = [
        Line(_("Waiting"), results.waiting),
        *(Line(failed_again, count, "bad", cause_label(cause)) for cause, count in results.failed_again.items()),
        Line(left_out, results.superseded, "", _("Every event in them was superseded")),
        Line(left_out, results.switched_off, "warn", _("Their destination is off")),
        Line(left_out, job.unbuildable, "warn", _("Their body still cannot be built")),
        Line(left_out, job.not_ready, "warn", not_ready),
        Line(_("Cancelled"), results.cancelled),
        Line(_("Result not recorded"), max(job.queued - _accounted_for(results), 0)),
    ]
    delivered = Line(_("Delivered"), results.delivered, "good" if results.delivered else "")
    return [Line(_("Queued"), job.queued), delivered, *(line for line in others if line.count)]


def _accounted_for(results: replay_jobs.Results) -> int:
    ended_otherwise = results.superseded + results.switched_off + results.cancelled
    return results.waiting + results.delivered + sum(results.failed_again.values()) + ended_otherwise

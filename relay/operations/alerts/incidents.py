"""Sends one alert for each incident: a problem on the overview that lasts, or a backlog that grows."""

import logging
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _

from relay import languages
from relay.delivery import clock
from relay.delivery.integration.findings import Problem
from relay.models import Incident
from relay.operations import mail
from relay.operations.formatting import age
from relay.operations.monitoring import status
from relay.operations.monitoring.backlog import Backlog

logger = logging.getLogger(__name__)

_GROWTH_PERIOD = timedelta(minutes=5)


def check() -> None:
    """Opens an incident for each new problem, alerts on those that have lasted, and closes those that are over."""
    current = status.read()
    ongoing = []
    for problem in current.problems():
        if problem.alert_after is not None:
            ongoing.append(problem.kind)
            _follow_problem(problem, problem.alert_after)
    for backlog in current.backlogs:
        if _is_large(backlog):
            ongoing.append(_backlog_incident(backlog))
            _follow_backlog(backlog)
        if backlog.problem:  # a source that cannot be read is not known to have recovered
            ongoing += [_backlog_incident(backlog), f"stuck:{backlog.source}"]
    Incident.objects.exclude(name__in=ongoing).delete()


def _follow_problem(problem: Problem, alert_after: timedelta) -> None:
    incident = _open(problem.kind)
    if clock.now() - incident.since >= alert_after:
        _alert_once(incident, problem.headline, problem.advice)


def _follow_backlog(backlog: Backlog) -> None:
    """Alerts if the backlog is larger than a period ago. One that is too large to count is taken to be growing."""
    size = _size(backlog)
    incident = _open(_backlog_incident(backlog), size)
    if incident.alerted or clock.now() - incident.since < _GROWTH_PERIOD:
        return
    if size <= incident.level and not _is_uncounted(backlog):
        Incident.objects.filter(name=incident.name).update(since=clock.now(), level=size)
        return
    sentences = [_("%(count)s are waiting.") % {"count": f"{size:,}{'+' * _is_uncounted(backlog)}"}]
    if backlog.oldest:
        sentences.append(_("The oldest has waited for %(time)s.") % {"time": age(backlog.oldest)})
    sentences.append(_("Look for a pause or a failing destination."))
    _alert_once(incident, _("The backlog of %(source)s is growing") % {"source": backlog.source}, " ".join(sentences))


def _open(name: str, level: int = 0) -> Incident:
    return Incident.objects.get_or_create(name=name, defaults={"since": clock.now(), "level": level})[0]


@transaction.atomic
def _alert_once(incident: Incident, headline: str, advice: str) -> None:
    if not Incident.objects.filter(name=incident.name, alerted=False).update(alerted=True):
        return  # an earlier check, or another cluster, has done it
    logger.warning("Alert: %s. `manage.py relay_status` shows more.", incident.name)
    opening = _("%(problem)s, as seen since %(time)s.")
    opening %= {"problem": headline, "time": languages.zoned_time(incident.since)}
    ending = _(
        "The admin's overview and `manage.py relay_status` show more. This is the only e-mail for this incident."
    )
    mail.alert_operators(headline, [opening, advice, ending])


def _backlog_incident(backlog: Backlog) -> str:
    return f"backlog:{backlog.source}"


def _size(backlog: Backlog) -> int:
    return backlog.queued + (0 if backlog.awaits_baseline else backlog.unseen)


def _is_uncounted(backlog: Backlog) -> bool:
    return backlog.more_unseen and not backlog.awaits_baseline


def _is_large(backlog: Backlog) -> bool:
    return _size(backlog) >= settings.RELAY_ALERT_BACKLOG or _is_uncounted(backlog)

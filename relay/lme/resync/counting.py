"""The first half of a resync: finds each subject's newest rows, and stores their ids so that memory stays small."""

from collections.abc import Sequence

from django.db.models import Count, Q

from relay.delivery import sql
from relay.lme.host import history_scan
from relay.lme.host.history_scan import SubjectRow
from relay.lme.host.tables import History
from relay.lme.models import Resync, ResyncSubject

_COLUMNS = "resync_id, source, friend, item, row_id"


def read_next_part(resync: Resync, table: History) -> bool:
    """Reads on in the table. Returns False if it had reached the end. The caller saves the resync."""
    if not (part := history_scan.next_part(table, resync.bot, resync.read_up_to, resync.last_ids[table.name])):
        return False
    friend = int(resync.friend) if resync.friend.isdecimal() else resync.friend or None
    about_friend = history_scan.about_friend(friend)
    newest, points = part.newest_of_each_subject(*about_friend), part.point_changes(*about_friend)
    without_value = [change._replace(row=0) for change in points]
    _insert("relay_resync_subject", resync, [*newest, *without_value], sql.or_keep_greater("row_id"))
    _insert("relay_resync_points", resync, points)
    resync.read_up_to = part.last
    return True


def add_up(resync: Resync) -> None:
    """Counts what was found. The caller saves the resync."""
    found = ResyncSubject.objects.filter(resync_id=resync.pk)
    counts = found.aggregate(all=Count("row_id"), without_start=Count("row_id", filter=Q(row_id=0)))
    ((points,),) = sql.select(
        "SELECT COUNT(*) FROM relay_resync_points p JOIN relay_resync_subject s USING (resync_id, source, friend, item)"
        " WHERE p.resync_id = %s AND s.row_id > 0 AND p.row_id > s.row_id",
        [resync.pk],
    )
    resync.subjects, resync.without_start = counts["all"], counts["without_start"]
    resync.events = resync.subjects - resync.without_start + points


def _insert(table: str, resync: Resync, rows: Sequence[SubjectRow], suffix: str = "") -> None:
    sql.insert(table, _COLUMNS, [(resync.pk, resync.source, *row) for row in sorted(set(rows))], suffix)

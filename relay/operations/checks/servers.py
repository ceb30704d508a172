"""Checks a database server: its connection, its clock and its settings."""

from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta

from django.db import DEFAULT_DB_ALIAS, connections
from django.utils import timezone

from relay.delivery import sql
from relay.delivery.integration.findings import Finding, ok, warning
from relay.delivery.worker import sessions
from relay.operations import databases
from relay.operations.formatting import span

_CLOCK_TOLERANCE = timedelta(seconds=2)
_AMPLE_PACKET = 16 * 1024 * 1024


def check(alias: str) -> Iterator[Finding]:
    connection, setting = connections[alias], databases.setting_of(alias)
    connection.ensure_connection()
    version = ".".join(map(str, connection.get_database_version()))
    yield ok(f"{setting} leads to {connection.display_name} {version}.")
    if not sql.is_mysql(alias):
        return
    before = timezone.now()  # `clock.now` follows the relay's database, so it would hide that server's error
    ((server_time,),) = sql.select("SELECT UTC_TIMESTAMP(6)", using=alias)
    skew = max(before - sql.aware(server_time), sql.aware(server_time) - timezone.now())
    if skew > _CLOCK_TOLERANCE:
        yield warning(f"Its clock and this machine's are {span(skew)} apart. Run NTP on both.")
    else:
        yield ok("Its clock agrees with this machine's.")
    if connection.connection.is_read_only:
        yield warning("It is read-only, as a replica is. Rows are sent only once they have reached it.")
    if (packet := connection.connection.max_packet) < _AMPLE_PACKET and alias == DEFAULT_DB_ALIAS:
        yield warning(f"Its max_allowed_packet is {packet:,} bytes, so a body over half of that fails. Set it to 16M.")
    # On a connection of its own, since the limit would end this one during a slow check.
    with closing(connections.create_connection(alias)) as separate:
        if problem := sessions.limit_idle_time(separate):
            yield warning(problem)

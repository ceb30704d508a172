"""L Message's part of `relay_check`."""

from collections.abc import Collection, Iterator

from django.conf import settings

from relay.delivery import sql
from relay.delivery.integration.findings import CheckContext, Finding, Section
from relay.lme import channels
from relay.lme.checks import contents, requirements, tables
from relay.lme.host.bot_settings import LME
from relay.lme.host.tables import History
from relay.lme.models import BotSetting, LineUser
from relay.operations.checks import run_check


def sections(context: CheckContext) -> Iterator[Section]:
    readable: set[type] = set()
    yield Section("The host's tables", _check_tables(context, readable))
    yield Section("Source rows", _check_sources(context, readable))
    yield Section("Bots", _check_bots(context, readable))


def _check_tables(context: CheckContext, readable: set[type]) -> Iterator[Finding]:
    """Adds to `readable` each model whose table has the right columns."""
    for required in requirements.for_enabled_channels():
        if required.alias not in context.reached:
            continue
        if sql.is_mysql(required.alias):
            context.grants.append(tables.grant(required))
        if not (wrong := run_check(required.alias, tables.columns, required)):
            readable.add(required.model)
        yield from wrong or run_check(required.alias, tables.access, required)


def _check_sources(context: CheckContext, readable: Collection[type]) -> Iterator[Finding]:
    for source in channels.sources().values():
        table = source.table
        models = [table.model, LineUser] if isinstance(table, History) else [table.model]
        if all(model in readable for model in models):
            yield from run_check(table.using, contents.time_zone, source)
            if context.migrated:
                yield from run_check(table.using, contents.flags, source)


def _check_bots(context: CheckContext, readable: Collection[type]) -> Iterator[Finding]:
    if BotSetting not in readable:
        return
    for channel in channels.enabled():
        yield from run_check(BotSetting.host_database, contents.urls, channel.columns, context.look_up_seconds)
    if LME.name in settings.RELAY_CHANNELS:
        yield from run_check(BotSetting.host_database, contents.secrets)

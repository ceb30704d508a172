"""Checks what the host's tables hold: times, secrets, URLs and flags."""

from collections import Counter
from collections.abc import Iterator

from django.conf import settings

from relay.delivery import sql
from relay.delivery.integration.findings import Finding, failure, ok, warning
from relay.lme import links
from relay.lme.bots import url_checks
from relay.lme.checks.requirements import Requirement
from relay.lme.host import bot_settings, laravel, time_shift
from relay.lme.intake.source import Intake
from relay.lme.models import BotSetting
from relay.lme.writeback.flags import Flag
from relay.operations.formatting import age, counted, id_list
from relay.transport import trim_url

_BATCH = 1000


def time_zone(source: Intake) -> Iterator[Finding]:
    if problem := time_shift.find(source.table):
        yield warning(problem)
    elif written := time_shift.newest_time(source.table):
        yield ok(f"{time_shift.describe_newest(source.table)} {age(written)} old.")


def flags(source: Intake) -> Iterator[Finding]:
    """Checks that the table has its baseline, and that each row flagged as taken has a delivery."""
    table = source.table
    source.verify()
    if source.awaits_baseline():
        yield warning(f"{table.name} holds old unseen rows, and is left alone until `manage.py relay_baseline`.")
    if not table.flag:
        return
    taken, lost, last = f"`{table.flag}` = {Flag.TAKEN}", list[int](), -1
    while ids := [pk for (pk,) in table.select("id", f"WHERE {taken} AND id > {last} ORDER BY id LIMIT {_BATCH}")]:
        lost += sorted(set(ids) - links.find(table, ids).keys())
        last = ids[-1]
    if not lost:
        yield ok(f"The relay holds every row of {table.name} that is flagged as taken.")
        return
    pending = "NULL" if settings.RELAY_FLAG_PENDING is None else 0
    update = f"UPDATE {Requirement(table.model).full_name} SET `{table.flag}` = {pending} WHERE {taken}"
    yield failure(
        f"{table.name} has {counted(len(lost), 'row', 'rows')} flagged as taken that the relay does not hold "
        f"({id_list(lost)}). Was DATABASE_URL changed or restored? Once unflagged, they are sent under new ids.",
        "\n".join(f"{update} AND id IN ({sql.numbers(batch)});" for batch in sql.batches(lost, _BATCH)),
    )


def secrets() -> Iterator[Finding]:
    """Counts the stored secrets that the app key opens, and names the bots that are held."""
    if not settings.LARAVEL_APP_KEY:
        yield failure("LARAVEL_APP_KEY is required for channel 2. Set it to the host's APP_KEY.")
        return
    rows = list(BotSetting.objects.order_by("bot_id").values_list("bot_id", "signing_secret", bot_settings.LME.switch))
    problem_of = {bot: bot_settings.secret_problem(secret) for bot, secret, _ in rows}
    stored = [problem_of[bot] for bot, secret, _ in rows if secret]
    problems = Counter(filter(None, stored))
    opened = len(stored) - problems.total()
    text = " ".join(
        [f"The app key opens {opened:,} of {len(stored):,} stored secrets."]
        + [f"{reason} ({count:,})." for reason, count in problems.most_common()]
    )
    if laravel.WRONG_KEY in problems:
        text += " Set it to the host's APP_KEY, and list older keys in LARAVEL_PREVIOUS_KEYS."
    if laravel.OTHER_CIPHER in problems:
        text += " The key is not at fault: have the host encrypt these secrets again with AES-256-CBC."
    if not problems:
        yield ok(text)
    else:
        yield warning(text) if opened else failure(text)
    if held := [bot for bot, _, on in rows if on and problem_of[bot]]:
        yield warning(f"Channel 2 is held for these bots, which have no readable secret: {id_list(held)}.")


def urls(columns: bot_settings.ChannelColumns, look_up_seconds: float) -> Iterator[Finding]:
    on = BotSetting.objects.exclude(**{columns.switch: 0}).order_by("bot_id").values_list("bot_id", columns.url)
    url_of = {bot: url for bot, url in on if url and trim_url(url)}
    reasons = url_checks.refusals(url_of.values(), look_up_seconds)
    for reason in sorted(set(reasons.values())):
        refused = [bot for bot, url in url_of.items() if reasons.get(url) == reason]
        yield warning(f"The {columns.name} URL would be refused for bot {id_list(refused)}: {reason}.")
    if not reasons:
        yield ok(f"No {columns.name} URL would be refused, of {len(url_of):,} in use.")

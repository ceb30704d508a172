"""Sends one event of each kind for every sample customer, and checks how each one ended."""

from collections import Counter
from collections.abc import Iterator, Sequence

from relay.demo import account, bots, healing, outage
from relay.demo.formatting import Outcome
from relay.demo.receiver import Arrival
from relay.lme.models import ErrorRow
from relay.lme.writeback.flags import Flag


def send(sample_account: account.SampleAccount) -> None:
    for bot in bots.SAMPLES:
        for activity in bots.ACTIVITIES:
            activity(bot)
    outage.start()
    sample_account.publish()
    healing.start(sample_account)


def has_ended(arrivals: Sequence[Arrival]) -> bool:
    flags = {flag for bot in bots.SAMPLES for flag in bots.flags(bot)}
    bots_have_ended = not flags & {None, Flag.TAKEN} and outage.has_ended()
    return bots_have_ended and _accepted(arrivals, account.NAME) > 0 and healing.has_ended(arrivals)


def outcomes(arrivals: Sequence[Arrival]) -> Iterator[Outcome]:
    """Yields each customer's outcome. It is as expected only if the receiver and the host's tables agree."""
    for bot in bots.SAMPLES:
        yield _outcome_of_bot(bot, arrivals)
    yield outage.outcome(arrivals)
    accepted = _accepted(arrivals, account.NAME)
    yield Outcome(account.NAME, f"{accepted} event delivered", accepted == 1)
    yield healing.outcome(arrivals)


def _outcome_of_bot(bot: bots.SampleBot, arrivals: Sequence[Arrival]) -> Outcome:
    flags = Counter(bots.flags(bot))
    codes = sorted(ErrorRow.objects.filter(bot_id=bot.id).values_list("error_code", flat=True))
    parts = [f"{count} rows {Flag(flag).name.lower() if flag else 'unseen'}" for flag, count in flags.items()]
    if codes:
        parts.append(f"{len(codes)} errors for the customer to see: {', '.join(dict.fromkeys(codes))}")
    expected_requests = len(bots.ACTIVITIES) if bot.expected_flag == Flag.DELIVERED else 0
    expected_codes = ["NOT_FOUND", "SERVER_ERROR", "SERVER_ERROR"] if bot.expected_flag == Flag.FAILED else []
    is_expected = (
        flags.keys() == {bot.expected_flag}
        and _accepted(arrivals, str(bot)) == expected_requests
        and codes == expected_codes
    )
    return Outcome(str(bot), ", ".join(parts), is_expected)


def _accepted(arrivals: Sequence[Arrival], owner: str) -> int:
    return sum(arrival.hook.owner == owner and arrival.status == 200 for arrival in arrivals)

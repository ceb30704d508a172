"""Compares what the receiver got with the host's tables. It reads none of the relay's own."""

from collections import Counter, defaultdict
from types import SimpleNamespace

from tests.soak import copies
from tests.soak.traffic import DEAD, OFF
from tests.support.host import CALLBACKS, DELIVERED, FAILED, FRIEND_INFO, SKIPPED, TAGS
from tests.support.site import SECRET

_NUMBER = {
    CALLBACKS: "CAST(JSON_EXTRACT(request, '$.n') AS UNSIGNED)",
    TAGS: "tag_id",
    FRIEND_INFO: "friend_information_setting_id",
}
_SETTLE_SECONDS = 2
_OWN_BOTS = f"WHERE bot_id < {copies.BOTS[0]}"
_EVENT_TYPE = {CALLBACKS: "message", TAGS: "tag", FRIEND_INFO: "friend_info"}


def audit(host, requests, is_forgotten):
    """Returns some counts, and the problems, each of which should be 0."""
    key, flag = {}, {}
    for table, number in _NUMBER.items():
        for n, bot, pk, status in host.sql(f"SELECT {number}, bot_id, id, status_sync FROM {table} {_OWN_BOTS}"):
            key[n], flag[n] = (bot, 1 if table == CALLBACKS else 2, pk, _EVENT_TYPE[table]), status
    carried, ids_of, bodies = {}, defaultdict(set), defaultdict(set)
    remembered_ids_of, applied, applied_ids = defaultdict(set), set(), set()
    for request in requests:
        carried[request.delivery_id] = numbers = _numbers(request.json)
        for n in numbers:
            ids_of[n].add(request.delivery_id)
        # Where the database lost commits, a channel 2 event may come again under another id.
        if "n" in request.json or not is_forgotten(request):
            bodies[request.delivery_id].add((request.target, request.body))
            for n in numbers:
                remembered_ids_of[n].add(request.delivery_id)
        if getattr(request, "was_accepted", False) and request.delivery_id not in applied_ids:
            applied_ids.add(request.delivery_id)
            applied.update(numbers)
    # The rows of a request that the database forgot are packed anew, and the new request is the one that fails.
    last_id_of = {n: delivery_id for delivery_id, numbers in carried.items() for n in numbers}
    firsts = [numbers[0] for delivery_id, numbers in carried.items() if last_id_of[numbers[0]] == delivery_id]
    failed = {key[n] for n in firsts if flag[n] == FAILED}
    errors = Counter(error[:4] for error in host.errors() if error[0] not in copies.BOTS)
    by_counter = Counter(error[:2] for error in errors)
    counters = {1: "consecutive_failure_count", 2: "notify_consecutive_failure_count"}
    # On a machine too busy to finish a handshake in time, a delivery can fail without the receiver seeing it.
    unseen_keys = {key[n] for n in key if n not in ids_of and flag[n] == FAILED}
    timed_out = {error[:4] for error in host.errors() if error[4] == "TIMEOUT"} & unseen_keys
    failed |= timed_out
    excused = {row for row in unseen_keys if any(_may_carry(first, row) for first in timed_out)}
    # A failover can lose the record of a failure that has its error row. That request is tried again, and may arrive.
    near_a_loss = [r for r in requests if is_forgotten(r) or is_forgotten(SimpleNamespace(at=r.at + _SETTLE_SECONDS))]
    failed |= errors.keys() & {key[carried[request.delivery_id][0]] for request in near_a_loss}
    wanted = [n for n in key if key[n][0] not in OFF]
    counts = {"source rows": len(key), "requests": len(requests), "deliveries": len(carried), "failed": len(failed)}
    return counts | {"rows that timed out before they arrived": len(excused)}, {
        "rows lost": sum(n not in ids_of and key[n] not in excused for n in wanted),
        "events under two ids": sum(len(ids) > 1 for ids in remembered_ids_of.values()),
        "events twice in one request": sum(len(numbers) - len(set(numbers)) for numbers in carried.values()),
        "ids with two bodies": sum(len(found) > 1 for found in bodies.values()),
        "bad signatures": sum("events" in r.json and not r.is_signed_with(SECRET) for r in requests),
        "flags not final": sum(status not in (DELIVERED, FAILED, SKIPPED) for status in flag.values()),
        "rows wrongly skipped or not skipped": sum((flag[n] == SKIPPED) != (key[n][0] in OFF) for n in key),
        "rows flagged delivered that the receiver never applied": sum(
            flag[n] == DELIVERED and n not in applied for n in wanted
        ),
        "deliveries with mixed flags": sum(len({flag[n] for n in numbers}) > 1 for numbers in carried.values()),
        "failed deliveries without exactly one error row": sum(errors[delivery] != 1 for delivery in failed),
        "error rows with no failed delivery": len(errors.keys() - failed),
        "wrong counters of dead bots": sum(
            host.setting(bot, column) != by_counter[bot, channel]
            for bot in DEAD
            for channel, column in counters.items()
        ),
    }


def _may_carry(first, row):
    bot, channel, pk, event_type = first
    return row == first or (channel == 2 and row == (bot, channel, row[2], event_type) and row[2] > pk)


def _numbers(body):
    return [body["n"]] if "n" in body else [event.get("field_id") or event["tag_ids"][0] for event in body["events"]]

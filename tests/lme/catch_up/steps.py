"""Runs the worker's steps, catching up included, in the test's thread."""

from relay.delivery.models import CatchUpProgress, Queued, Unreported

ADD, REMOVE = 1, 2


def settle(engine):
    """Does all that is due at this time."""
    engine.run()
    while True:
        before = set(Queued.objects.values_list("pk", flat=True))
        engine.run_jobs()
        if set(Queued.objects.values_list("pk", flat=True)) == before and not Unreported.objects.exists():
            return
        engine.send()
        engine.write_back()


def pass_minutes(engine, clock, minutes):
    for _ in range(minutes):
        clock.advance(seconds=61)
        settle(engine)


def fail_for_good(engine, clock, receiver):
    """Uses up the three attempts of all that waits, and forgets those requests."""
    receiver.default = 503
    engine.run()
    for _ in range(2):
        clock.advance(seconds=61)
        engine.run()
    requests, receiver.requests = receiver.requests, []
    return requests


def events(requests):
    return [(event["action"], *event["tag_ids"]) for request in requests for event in request.json["events"]]


def counts(destination):
    row = CatchUpProgress.objects.get(pk=destination)
    return {name: count for name in ("waiting", "caught_up", "left_out", "given_up") if (count := getattr(row, name))}

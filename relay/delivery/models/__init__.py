from relay.delivery.models.catch_up import CatchUp, CatchUpProgress
from relay.delivery.models.destinations import Outage, Pause, Throttle
from relay.delivery.models.history import Attempt, Body, Delivery, EarlierBody, LastDelivered, State
from relay.delivery.models.queue import Lane, Queued, Unreported
from relay.delivery.models.replays import ReplayCount, ReplayJob
from relay.delivery.models.stats import Counter, Tally
from relay.delivery.models.workers import Lease, Timeline, Worker

__all__ = [
    "Attempt",
    "Body",
    "CatchUp",
    "CatchUpProgress",
    "Counter",
    "Delivery",
    "EarlierBody",
    "Lane",
    "LastDelivered",
    "Lease",
    "Outage",
    "Pause",
    "Queued",
    "ReplayCount",
    "ReplayJob",
    "State",
    "Tally",
    "Throttle",
    "Timeline",
    "Unreported",
    "Worker",
]

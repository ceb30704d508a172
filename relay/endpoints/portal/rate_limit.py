"""Limits how often an account can send examples, resend and recover with portal links."""

from relay.endpoints.errors import TooManyCalls as TooManySends
from relay.endpoints.models import Account
from relay.endpoints.services import limits
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.limits import SENDS_A_MINUTE

__all__ = ["SENDS_A_MINUTE", "TooManySends", "count_send"]


def count_send(account: Account) -> None:
    limits.count_send(Caller("", "portal", account=account, is_customer=True))

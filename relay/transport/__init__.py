"""One guarded POST. This package knows nothing of the rest of the relay."""

from relay.transport.client import Client
from relay.transport.credentials import Credentials, OAuthClient
from relay.transport.result import Failure, Result
from relay.transport.rules import Refused, Rules
from relay.transport.urls import mask, trim_url

__all__ = ["Client", "Credentials", "Failure", "OAuthClient", "Refused", "Result", "Rules", "mask", "trim_url"]

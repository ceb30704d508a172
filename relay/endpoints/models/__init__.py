from relay.endpoints.models.accounts import Account, ApiKey, CallCount, HistorySubject, Scope
from relay.endpoints.models.endpoints import CHANNEL, DeletedEndpoint, Endpoint, ReportedOutage
from relay.endpoints.models.event_types import EventType
from relay.endpoints.models.events import (
    SOURCE,
    AccountErasure,
    EventLabel,
    FanOutPart,
    ListedMessage,
    OutboxRow,
    PublishedEvent,
)
from relay.endpoints.models.portal import PortalAccess
from relay.endpoints.models.replies import StoredReply
from relay.endpoints.models.usage import DailyUsage, UsageEntry

__all__ = [
    "CHANNEL",
    "SOURCE",
    "Account",
    "AccountErasure",
    "ApiKey",
    "CallCount",
    "DailyUsage",
    "DeletedEndpoint",
    "Endpoint",
    "EventLabel",
    "EventType",
    "FanOutPart",
    "HistorySubject",
    "ListedMessage",
    "OutboxRow",
    "PortalAccess",
    "PublishedEvent",
    "ReportedOutage",
    "Scope",
    "StoredReply",
    "UsageEntry",
]

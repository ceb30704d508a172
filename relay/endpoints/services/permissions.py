"""The one table of who may do what."""

# ruff: noqa: PIE796

from enum import Enum, StrEnum
from typing import Self


class Capability(StrEnum):
    """What a key or a portal link allows. The first six are those of Svix's protocol."""

    VIEW = "ViewBase"
    VIEW_SECRET = "ViewEndpointSecret"
    MANAGE_SECRET = "ManageEndpointSecret"
    TRANSFORMATIONS = "ManageTransformations"
    """The relay has no transformations, so this allows nothing."""
    SEND = "CreateAttempts"
    MANAGE_ENDPOINTS = "ManageEndpoint"
    MANAGE_KEYS = "ManageApiKeys"
    PUBLISH = "Publish"
    PLATFORM = "Platform"


_VIEW_ENDPOINT, _CHANGE_ENDPOINT = "endpoints.view_endpoint", "endpoints.change_endpoint"
_VIEW_LOG = "delivery.view_delivery"
_BODIES = "delivery.view_body"


class Operation(Enum):
    """Each gives the capability that a key or link needs, and then the permissions that an operator needs.

    There is no default. With no permissions, no operator may do it. Whatever leads to bodies needs their permission: a
    URL receives them, a key reads them, and a reference or an outbox row can send them to another account.
    """

    capability: Capability
    permissions: tuple[str, ...]

    def __new__(cls, capability: Capability, *permissions: str) -> Self:
        member = object.__new__(cls)
        member._value_ = len(cls.__members__)  # members with equal values would be one
        member.capability, member.permissions = capability, permissions
        return member

    READ_ACCOUNT = Capability.VIEW, "endpoints.view_account"
    LIST_ACCOUNTS = Capability.PLATFORM, "endpoints.view_account"
    ADD_ACCOUNT = Capability.PLATFORM, "endpoints.add_account"
    CHANGE_ACCOUNT = Capability.PLATFORM, "endpoints.change_account"
    CHANGE_REFERENCE = Capability.PLATFORM, "endpoints.change_account", _BODIES
    DELETE_ACCOUNT = Capability.PLATFORM, "endpoints.delete_account"
    READ_USAGE = Capability.VIEW, "endpoints.view_dailyusage"
    LIST_USAGE = Capability.PLATFORM, "endpoints.view_dailyusage"

    READ_KEYS = Capability.MANAGE_KEYS, "endpoints.view_apikey"
    ISSUE_KEY = Capability.MANAGE_KEYS, "endpoints.add_apikey", _CHANGE_ENDPOINT, _BODIES
    CHOOSE_SCOPES = Capability.PLATFORM, "endpoints.change_apikey", _CHANGE_ENDPOINT, _BODIES
    IMPORT_KEY = Capability.PLATFORM, "endpoints.add_apikey", _BODIES
    GIVE_PLATFORM_SCOPE = Capability.PLATFORM, "endpoints.delete_account", "endpoints.delete_endpoint", _BODIES
    CHANGE_KEY = Capability.MANAGE_KEYS, "endpoints.change_apikey"
    DELETE_KEY = Capability.PLATFORM, "endpoints.delete_apikey"
    OPEN_PORTAL = Capability.PLATFORM, "endpoints.view_account", "endpoints.view_eventtype", _VIEW_ENDPOINT, _VIEW_LOG
    END_LINKS = Capability.PLATFORM, "endpoints.change_account"

    READ_EVENT_TYPES = Capability.VIEW, "endpoints.view_eventtype"
    ADD_EVENT_TYPE = Capability.PLATFORM, "endpoints.add_eventtype"
    CHANGE_EVENT_TYPE = Capability.PLATFORM, "endpoints.change_eventtype"
    DELETE_EVENT_TYPE = Capability.PLATFORM, "endpoints.delete_eventtype"

    READ_ENDPOINTS = Capability.VIEW, _VIEW_ENDPOINT
    READ_CREDENTIALS = Capability.MANAGE_ENDPOINTS, _CHANGE_ENDPOINT
    ADD_ENDPOINT = Capability.MANAGE_ENDPOINTS, "endpoints.add_endpoint", _BODIES
    CHANGE_ENDPOINT = Capability.MANAGE_ENDPOINTS, _CHANGE_ENDPOINT
    CHANGE_URL = Capability.MANAGE_ENDPOINTS, _CHANGE_ENDPOINT, _BODIES
    DELETE_ENDPOINT = Capability.MANAGE_ENDPOINTS, "endpoints.delete_endpoint"
    READ_SECRET = (Capability.VIEW_SECRET,)
    ROLL_SECRET = Capability.MANAGE_SECRET, _CHANGE_ENDPOINT
    LIST_FAILING_ENDPOINTS = Capability.PLATFORM, _VIEW_ENDPOINT, _VIEW_LOG
    MANAGE_OPERATIONAL = Capability.PLATFORM, _CHANGE_ENDPOINT

    READ_LOG = Capability.VIEW, _VIEW_LOG
    READ_BODIES = Capability.VIEW, _BODIES
    SEND_TEST = Capability.SEND, _CHANGE_ENDPOINT
    RESEND = Capability.SEND, "delivery.replay_delivery"
    RECOVER = Capability.SEND, "delivery.replay_delivery"

    PUBLISH = (Capability.PUBLISH,)
    CHOOSE_PAYLOAD = (Capability.PLATFORM,)
    DELETE_CONTENT = (Capability.PLATFORM,)

    CHANGE_OUTBOX_ROW = Capability.PLATFORM, "endpoints.change_outboxrow"
    READDRESS_OUTBOX_ROW = Capability.PLATFORM, "endpoints.change_outboxrow", _BODIES
    DELETE_OUTBOX_ROW = Capability.PLATFORM, "endpoints.delete_outboxrow"

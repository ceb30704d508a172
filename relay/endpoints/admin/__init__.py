"""The admin pages for accounts, endpoints and events. Importing a module registers its pages."""

from relay.endpoints.admin import accounts, endpoints, event_types, events, keys, outbox, usage

__all__ = ["accounts", "endpoints", "event_types", "events", "keys", "outbox", "usage"]

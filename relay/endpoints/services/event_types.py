"""Reading and editing the catalogue. `subscriptions.catalogue_entries` checks the fields."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Length
from django.utils.translation import gettext as _

from relay.delivery import clock
from relay.endpoints.errors import FieldConflict, Invalid
from relay.endpoints.formats.values import quoted
from relay.endpoints.models import Endpoint, EventType
from relay.endpoints.services import history, paging
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.paging import Cursor, Page
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import catalogue, catalogue_entries
from relay.endpoints.subscriptions.matching import TypeMatcher
from relay.operations.paging import Search


def visible(caller: Caller, *, archived: bool = False) -> QuerySet[EventType]:
    """Returns the types by name. A customer sees one that has feature flags only through a link with one of them."""
    entries = _within_reach(caller.authorize(Operation.READ_EVENT_TYPES)).defer("schemas")
    return entries if archived else entries.filter(archived=False)


def page(caller: Caller, cursor: Cursor, *, ascending: bool, archived: bool, with_schemas: bool) -> Page[EventType]:
    def sizes(ids: list[int]) -> dict[int, int]:
        return dict(EventType.objects.filter(pk__in=ids).values_list("pk", Length("schemas")))

    entries = visible(caller, archived=archived)
    load = EventType.objects.in_bulk if with_schemas else entries.in_bulk
    return paging.read(Search([entries], "name"), cursor, load, sizes if with_schemas else None, ascending=ascending)


def get(caller: Caller, name: str, operation: Operation = Operation.READ_EVENT_TYPES) -> EventType:
    """Finds a type by its name in any letter case, for an operation that uses it."""
    entries = _within_reach(caller.authorize(operation))
    try:
        return entries.get(name__iexact=catalogue.well_formed(name, "name"))
    except Invalid:
        raise EventType.DoesNotExist from None


def subscribers(entries: Sequence[EventType]) -> dict[str, list[int]]:
    """Returns the ids of the endpoints that subscribe to each of these types, by its name."""
    subscriptions = Endpoint.objects.filter(operational=False).order_by("pk").values_list("pk", "events")
    matchers = {endpoint: TypeMatcher.of(events) for endpoint, events in subscriptions}
    return {entry.name: [pk for pk, matcher in matchers.items() if matcher.matches(entry.name)] for entry in entries}


def put(caller: Caller, name: Any, fields: Mapping[str, Any], *, replace: bool = False) -> tuple[EventType, bool]:
    """Adds a type, or restores an archived one, with only these fields. True means that it is new.

    With `replace` it also replaces one that is in use, which is otherwise a `FieldConflict`.
    """
    caller.authorize(Operation.ADD_EVENT_TYPE)
    if replace:
        caller.authorize(Operation.CHANGE_EVENT_TYPE)
    name = catalogue.well_formed(name, "name")
    values = catalogue_entries.checked(dict.fromkeys(catalogue_entries.FIELDS) | dict(fields))
    entry, is_new = EventType.objects.get_or_create(name__iexact=name, defaults={"name": name, **values})
    replaceable = EventType.objects.filter(pk=entry.pk, **({} if replace else {"archived": True}))
    if not is_new and not replaceable.update(**values, updated_at=clock.now()):
        raise FieldConflict("name", _("%(name)s exists already") % {"name": quoted(entry.name)}, "duplicate_type")
    entry.refresh_from_db()
    history.record_addition(caller, entry, ["name", *fields])
    return entry, is_new


def change(caller: Caller, name: str, fields: Mapping[str, Any]) -> EventType:
    entry = get(caller, name, Operation.CHANGE_EVENT_TYPE)
    before = copy(entry)
    EventType.objects.filter(pk=entry.pk).update(**catalogue_entries.checked(fields), updated_at=clock.now())
    entry.refresh_from_db()
    history.record_change(caller, before, entry, fields)
    return entry


def delete(caller: Caller, name: str) -> None:
    """Removes a type. Endpoints keep it among their types."""
    entry = get(caller, name, Operation.DELETE_EVENT_TYPE)
    history.record_deletion(caller, entry)
    entry.delete()


def _within_reach(caller: Caller) -> QuerySet[EventType]:
    if not caller.link and not caller.is_customer:
        return EventType.objects.all()
    own_flags = caller.link.feature_flags if caller.link else ()
    flagged = EventType.objects.filter(feature_flags__isnull=False).values_list("pk", "feature_flags")
    hidden = [pk for pk, flags in flagged if set(flags or ()).isdisjoint(own_flags)]
    return EventType.objects.exclude(pk__in=hidden)

"""The admin pages for the catalogue of event types."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from relay.console.display import links
from relay.console.display.links import Link
from relay.console.frame.deleting import Delete
from relay.console.frame.editing import EditForm
from relay.console.frame.questions import Question
from relay.endpoints.admin import pages
from relay.endpoints.formats import exact_json
from relay.endpoints.models import EventType
from relay.endpoints.services import event_types
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import catalogue
from relay.operations.formatting import id_list

_FIELDS = ("name", "description", "group_name", "archived", "deprecated", "schemas", "feature_flags")


class EventTypeForm(EditForm):
    class Meta:
        widgets = {
            "description": forms.Textarea({"rows": 3}),
            "feature_flags": forms.Textarea({"rows": 1, "placeholder": '["beta"]'}),
        }

    def clean_name(self) -> str:
        with pages.as_form_error():
            name = catalogue.usable_name(self.cleaned_data["name"], "name")
        if catalogue.has(name):
            raise forms.ValidationError(_("The catalogue has this type already."))
        return name


def _as_given(values: dict[str, Any]) -> dict[str, Any]:
    """Returns a form's values as the API would be given them. The form has the schemas as JSON text."""
    given = {name: value for name, value in values.items() if name != "name"}
    if "schemas" in given:
        given["schemas"] = exact_json.loads(given["schemas"].encode(), "schemas") if given["schemas"] else None
    return given


def _subscriber_warnings(entries: Sequence[EventType]) -> list[str]:
    """Returns a sentence for each of these types that endpoints subscribe to."""
    warnings = []
    for name, subscribers in event_types.subscribers(entries).items():
        if subscribers:
            warning = ngettext(
                "%(count)s endpoint subscribes to %(name)s. Its id is %(ids)s.",
                "%(count)s endpoints subscribe to %(name)s. Their ids are %(ids)s.",
                len(subscribers),
            )
            warnings.append(warning % {"count": len(subscribers), "name": name, "ids": id_list(subscribers)})
    return warnings


class DeleteEventTypes(Delete):
    permission = "endpoints.delete_eventtype"

    def consequences(self, rows: Sequence[EventType]) -> list[str]:
        refused = _("Events of a deleted type are refused. To keep sending them, mark the type as deprecated instead.")
        return [*_subscriber_warnings(rows), refused]

    def delete(self, row: EventType) -> bool:
        event_types.delete(pages.caller_of(self.request), row.name)
        return True


@admin.register(EventType)
class EventTypePages(pages.ServicePages):
    form = EventTypeForm
    ordering = ("name",)
    search_fields = ("name", "description")
    action_classes = (DeleteEventTypes,)
    list_display = ("name", "summary", "group_name", "state")
    fields = _FIELDS
    add_permissions = Operation.ADD_EVENT_TYPE.permissions

    def get_readonly_fields(self, request: HttpRequest, obj: EventType | None = None) -> Any:
        """Fixes the name of a stored type, since subscriptions and publishers know it by that name."""
        return ("name",) if obj else ()

    def question_before_saving(self, request: HttpRequest, form: EditForm) -> Question | None:
        is_archiving = form.instance.pk and "archived" in form.changed_data and form.cleaned_data["archived"]
        if not (is_archiving and (subscribers := _subscriber_warnings([form.instance]))):
            return None
        return Question(
            _("Archive this event type?"),
            _("Archive"),
            subject=subscribers,
            warnings=[*subscribers, _("New events of an archived type are refused.")],
            dangerous=True,
        )

    def create(self, request: HttpRequest, row: EventType, form: EditForm) -> None:
        entry, _is_new = event_types.put(pages.caller_of(request), row.name, _as_given(form.cleaned_data))
        row.pk = entry.pk

    def update(self, request: HttpRequest, row: EventType, changes: dict[str, Any]) -> None:
        event_types.change(pages.caller_of(request), row.name, _as_given(changes))

    def related_links(self, request: HttpRequest, row: EventType) -> list[Link]:
        return [Link(_("Deliveries"), links.deliveries(event_type=row.name))]

    @admin.display(description=gettext_lazy("description"))
    def summary(self, entry: EventType) -> str:
        return Truncator(entry.description).chars(160)

    @admin.display(description=gettext_lazy("state"))
    def state(self, entry: EventType) -> str:
        if entry.archived:
            return _("Archived")
        return _("Deprecated") if entry.deprecated else _("In use")

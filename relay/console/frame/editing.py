"""Pages whose rows have a form. They use Django's own form page, which is made to write only what was edited."""

import json
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.core.exceptions import PermissionDenied
from django.db import models
from django.forms.fields import InvalidJSONInput
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from relay.console.display.links import Link
from relay.console.frame import questions
from relay.console.frame.actions import Action
from relay.console.frame.pages import Pages
from relay.console.frame.questions import Question
from relay.delivery.models import Pause
from relay.delivery.queue import controls
from relay.forms.changed_fields import ChangedFieldsMixin


class EditForm(ChangedFieldsMixin, forms.ModelForm):  # type: ignore[type-arg]
    """The base of the form of `EditablePages`."""

    refusal: tuple[str | None, str] | None = None
    """A field and a message: why saving these very values has just failed."""

    def _compare_with_shown(self) -> list[str]:
        """Skips the comparison for a new row, which nobody else can have changed."""
        return [] if self.instance._state.adding else super()._compare_with_shown()

    def full_clean(self) -> None:
        super().full_clean()
        if self.refusal:
            field, message = self.refusal
            self.add_error(field if field in self.fields else None, message)


class _JsonField(forms.JSONField):
    def to_python(self, value: Any) -> Any:
        try:
            parsed = super().to_python(value)
            # Python reads NaN and half of a surrogate pair, which cannot be stored.
            json.dumps(parsed, ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, RecursionError):
            raise forms.ValidationError(self.error_messages["invalid"], "invalid") from None
        return parsed

    def bound_data(self, data: Any, initial: Any) -> Any:
        """Shows the text again as it was typed."""
        return InvalidJSONInput(data or "")

    def prepare_value(self, value: Any) -> Any:
        """Shows no value as an empty field, where Django would show the word null."""
        return "" if value is None else super().prepare_value(value)


class _Unconfirmed(Exception):
    def __init__(self, question: Question) -> None:
        self.question = question


class EditablePages(Pages):
    form = EditForm
    change_form_template = "console/form.html"
    formfield_overrides = {models.JSONField: {"form_class": _JsonField}}

    def create(self, request: HttpRequest, row: Any, form: EditForm) -> None:
        """Stores a new row, which has the form's values."""
        row.save()

    def update(self, request: HttpRequest, row: Any, changes: dict[str, Any]) -> None:
        """Writes the fields that were edited, and no other."""
        # Django saves many-to-many fields afterwards.
        row.save(update_fields=changes.keys() - {field.name for field in self.opts.many_to_many})

    def report_saved(self, request: HttpRequest, row: Any, form: EditForm) -> None:
        """Tells the operator what saving an existing row did."""
        if changed := [str(capfirst(form[name].label)) for name in form.changed_data]:
            saved = _("Saved %(row)s. Changed: %(fields)s.")
            messages.success(request, saved % {"row": self.describe(row), "fields": ", ".join(changed)})
        else:
            messages.info(request, _("Nothing was saved, because no field was changed."))

    def question_before_saving(self, request: HttpRequest, form: EditForm) -> Question | None:
        """Returns what to confirm before a valid form is saved."""
        return None

    def explain_refusal(self, refusal: Exception) -> tuple[str | None, str]:
        """Returns the field, if any, and the message for one of `refusals` that `create` or `update` raised."""
        return None, str(refusal)

    def form_warnings(self, request: HttpRequest, row: Any) -> list[str]:
        """Returns what to say above the form. The row is None on the page that adds one."""
        return []

    def related_links(self, request: HttpRequest, row: Any) -> list[Link]:
        """Returns links for the top of a row's page."""
        return []

    def destination_of(self, row: Any) -> str:
        """Returns the destination that a row stands for, if any. Its page then shows a pause, and offers one."""
        return ""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return admin.ModelAdmin.has_add_permission(self, request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return admin.ModelAdmin.has_change_permission(self, request, obj)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.changeform_view(request, object_id, *args, **kwargs)

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        """Shows the question or the refusal that interrupted a save. Its transaction has been rolled back."""
        try:
            return super().changeform_view(request, object_id, *args, **kwargs)
        except PermissionDenied:
            verb = "change" if request.method == "POST" else "view"
            raise PermissionDenied(self.permission_to(verb if object_id else "add")) from None
        except _Unconfirmed as unconfirmed:
            return questions.confirm(request, unconfirmed.question, request.get_full_path())
        except self.refusals as refusal:
            # The second pass shows the form again with this error. `get_form` hands it over.
            request.form_refusal = self.explain_refusal(refusal)  # type: ignore[attr-defined]
            return super().changeform_view(request, object_id, *args, **kwargs)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form_class: Any = super().get_form(request, obj, change=change, **kwargs)  # a new class for each call
        form_class.refusal = getattr(request, "form_refusal", None)
        return form_class

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field and isinstance(field.widget, RelatedFieldWidgetWrapper):
            field.widget = field.widget.widget  # its pop-up windows would go around questions
        return field

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if question := self.question_before_saving(request, form):
            answer = questions.answer(request)
            if not (answer and answer.is_about(question)):
                raise _Unconfirmed(question)
        if change:
            self.update(request, obj, {name: form.cleaned_data[name] for name in form.changed_data})
            self.report_saved(request, obj, form)
        else:
            self.create(request, obj, form)

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        """Leads on without Django's message, since `report_saved` has given one."""
        return redirect(self.page_url(obj.pk) if "_continue" in request.POST else self.list_url())

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if row := kwargs.get("obj"):
            offered = [
                action for action in self.permitted_actions(request) if action.on_page and action.is_offered(row)
            ]
            context |= {
                "title": self.describe(row),
                "subtitle": None,
                "history_url": self.url("history", row.pk),
                "buttons": [self._button(action, row) for action in offered],
                "related_links": self.related_links(request, row),
            }
            if destination := self.destination_of(row):
                paused = controls.paused()
                context |= {"destination": destination, "paused": destination in paused}
                context["all_paused"] = Pause.EVERYTHING in paused
        if not row or self.has_change_permission(request, row):
            context["warnings"] = self.form_warnings(request, row)
        context |= {"pages": self, "show_save_and_add_another": False}
        kwargs["form_url"] = request.get_full_path()
        return super().render_change_form(request, context, *args, **kwargs)

    def _button(self, action: type[Action], row: Any) -> dict[str, Any]:
        """Describes an action's button. That of an action that asks is a link to its question."""
        asks = action.question is not Action.question
        return {"label": action.label, "url": self.url("do", row.pk, action.name), "asks": asks}

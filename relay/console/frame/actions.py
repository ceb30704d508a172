"""An action is a button that changes something. A page lists its actions in `Pages.action_classes`."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from relay import languages
from relay.console.frame import questions
from relay.console.frame.base import BasePages
from relay.console.frame.questions import Question
from relay.console.frame.responses import require_permission, return_url
from relay.operations import parsing

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


class NothingDone(Exception):
    """Raised by an action that would have no effect. The operator goes back, and is shown the message."""


class Action:
    """One request for an action. A subclass gives `perform`, and `question` if the operator must confirm it first."""

    name: ClassVar[str]
    """Its address is `<name>/` under the list's, with the URL name `<app>_<model>_<name>`."""
    label: ClassVar["StrOrPromise"]
    permission: ClassVar[str]
    in_list: ClassVar[bool] = False
    """Whether the list has a button for it, which acts on the ticked rows."""
    on_page: ClassVar[bool] = False
    """Whether a row's standard page has a button for it. Its question is then also at `<id>/do/<name>/`."""
    form_class: ClassVar[type[forms.Form] | None] = None
    """Fields that are shown with the question. Their values are in `self.values`."""
    keeps_subject: ClassVar[bool] = False
    """Whether to act on what was confirmed even if it has changed since. It is for rows that change all the time."""

    def __init__(self, pages: BasePages, request: HttpRequest, pk: int | None = None) -> None:
        self.pages, self.request, self._pk = pages, request, pk

    @classmethod
    def is_offered(cls, row: Any) -> bool:
        """Returns whether this row's page shows the button."""
        return True

    def question(self) -> Question | None:
        """Returns what to confirm, or None to act at once. It must do no part of the action."""
        return None

    def perform(self, subject: Any) -> HttpResponse | None:
        """Acts on the subject of the question, and reports with messages. Returns a redirect, or None to go back."""
        raise NotImplementedError

    def initial(self) -> dict[str, Any]:
        """Returns initial values for the form, beside those that its fields declare."""
        return {}

    @cached_property
    def ids(self) -> list[int]:
        """The row of the address or of the button that was pressed, or else the ticked rows."""
        if self._pk is not None:
            return [self._pk]
        sent = self.request.POST
        try:
            texts = sent.getlist("only") or sent.getlist("ids")
            return sorted(set(map(parsing.number, texts)))
        except ValueError as error:
            raise BadRequest(error) from None

    @cached_property
    def row(self) -> Any:
        """The one row of an action that works on a single row."""
        if len(self.ids) != 1:
            raise NothingDone(_("Choose exactly one row."))
        if row := self.rows().first():
            return row
        raise NothingDone(_("Nothing was done, because that row no longer exists."))

    def rows(self) -> QuerySet[Any]:
        if not self.ids:
            raise NothingDone(_("Tick some rows first."))
        return self.pages.get_queryset(self.request).filter(**{f"{self.pages.key_field}__in": self.ids})

    @cached_property
    def form(self) -> forms.Form | None:
        if not self.form_class:
            return None
        sent = self.request.POST
        is_bound = any(name in sent for name in (questions.ANSWER, *self.form_class.base_fields))
        return self.form_class(sent if is_bound else None, initial=self.initial())

    @cached_property
    def values(self) -> dict[str, Any]:
        """The form's values. Until it has been sent without errors, they are its initial ones."""
        if not self.form:
            return {}
        if self.form.is_valid():
            return self.form.cleaned_data
        untouched = type(self.form)({field.name: field.initial for field in self.form})
        untouched.full_clean()
        return untouched.cleaned_data

    def return_url(self) -> str:
        return return_url(self.request, self.pages.list_url() if self._pk is None else self.pages.page_url(self._pk))

    def record(self, rows: Sequence[Any], message: str) -> None:
        """Adds a line to History for each row. The message is stored, so it is in English and holds no secret."""
        with languages.english():
            self.pages.record(self.request, [(getattr(row, self.pages.key_field), str(row)) for row in rows], message)

    def confirm_again(self) -> HttpResponse | None:
        """Shows a new question. `perform` calls it when it cannot do what was shown, and has changed nothing."""
        question = self.question()
        return self._confirm(question) if question else None

    def respond(self) -> HttpResponse:
        require_permission(self.request, self.permission)
        try:
            response = self._answer_post() if self.request.method == "POST" else self._answer_get()
        except NothingDone as reason:
            messages.warning(self.request, str(reason))
        except self.pages.refusals as refusal:
            messages.error(self.request, str(refusal))
        else:
            if response:
                return response
        return redirect(self.return_url())

    def _answer_get(self) -> HttpResponse:
        if self._pk is not None and (question := self.question()):
            return self._confirm(question)
        raise NothingDone(_("Nothing was done, because that address works only from its button."))

    def _answer_post(self) -> HttpResponse | None:
        answer = questions.answer(self.request)
        is_complete = not self.form or self.form.is_valid()
        if answer and is_complete and self.keeps_subject:
            return self.perform(answer.subject)
        if not (question := self.question()):
            return self.perform(None)
        # A row's own address asks at the GET. With no subject, nothing can have changed since then.
        asked_at_get = self._pk is not None and question.subject is None
        if is_complete and (asked_at_get or (answer and answer.is_about(question))):
            return self.perform(question.subject)
        return self._confirm(question)

    def _confirm(self, question: Question) -> HttpResponse:
        return questions.confirm(self.request, question, self.return_url(), self.form)

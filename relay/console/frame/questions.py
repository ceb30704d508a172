"""Confirmation pages. The answer carries a signed copy of what was shown, so that nothing else can be acted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django import forms
from django.core import signing
from django.http import HttpRequest, HttpResponse

from relay.console.frame.responses import show
from relay.forms import once

ANSWER = "confirmed"
_NOT_REPEATED = {"csrfmiddlewaretoken", once.FIELD, ANSWER, "back"}


class Alternative(NamedTuple):
    """A second button under a question, which posts these fields to another action."""

    label: str
    url: str
    fields: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Question:
    title: str
    button: str
    subject: Any = None
    """What the action will touch, as JSON values: ids and counts. If it differs at the answer, the page asks again."""
    items: Sequence[object] = ()
    """A list that names what will be touched."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    dangerous: bool = False
    alternative: Alternative | None = None


class Answer(NamedTuple):
    subject: Any
    """That of the question as it was shown."""

    def is_about(self, question: Question) -> bool:
        serializer = signing.JSONSerializer()
        return bool(self.subject == serializer.loads(serializer.dumps(question.subject)))


def answer(request: HttpRequest) -> Answer | None:
    """Returns None unless the request answers a question that this user was shown at this address."""
    try:
        return Answer(_signer(request).unsign_object(request.POST.get(ANSWER, "")))
    except signing.BadSignature:
        return None


def confirm(request: HttpRequest, question: Question, back: str, form: forms.BaseForm | None = None) -> HttpResponse:
    """Shows the question on a page that sends the same request again, with the answer and the form's fields."""
    left_out = _NOT_REPEATED | set(form.fields if form else ())
    fields = [(name, value) for name, values in request.POST.lists() if name not in left_out for value in values]
    earlier = answer(request)
    return show(
        request,
        "console/confirm.html",
        question.title,
        question=question,
        changed=earlier is not None and not earlier.is_about(question) and not (form and form.errors),
        answer=_signer(request).sign_object(question.subject, compress=True),
        fields=fields,
        form=form,
        back=back,
    )


def _signer(request: HttpRequest) -> signing.Signer:
    return signing.Signer(salt=f"relay.question {request.user.pk} {request.get_full_path()}")

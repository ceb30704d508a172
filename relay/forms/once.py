"""Makes a form act once however often it is sent, and keeps a new secret until it has been copied.

A form carries `hidden_input()`, and its view is called through `run`.
What is stored is encrypted with a token that only the browser has, so the database alone reveals no secret.
"""

import base64
import json
import secrets
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from cryptography.fernet import Fernet
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.utils.crypto import salted_hmac
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _

from relay.delivery import clock
from relay.models import Receipt

FIELD = "once"
SECRET_MINUTES = 10

_FORM_LIFETIME = timedelta(days=1)
_WAIT_SECONDS = 20
_POLL_SECONDS = 0.05
_DOUBLE_SEND_SECONDS = 10


def hidden_input(token: str = "") -> str:
    """Returns the field that tells one showing of a form from the next. Templates write `{% once_field %}`."""
    return format_html('<input type="hidden" name="{}" value="{}">', FIELD, token or secrets.token_urlsafe(18))


def run(request: HttpRequest, owner: str, view: Callable[[], HttpResponseBase], back: str) -> HttpResponseBase:
    """Calls the view, unless `owner` has sent this very form before. A repeat gets the first redirect and messages.

    A view that does not redirect has done nothing (it shows a question, or errors), so its form may be sent again.
    A repeat goes to `back` if the first request does not end in time.
    """
    if request.method != "POST" or FIELD not in request.POST:
        return view()
    fields = sorted(pair for pair in request.POST.lists() if pair[0] != "csrfmiddlewaretoken")
    slot = _Slot("form", owner, request.get_full_path(), fields)
    deadline = time.monotonic() + _WAIT_SECONDS
    while not slot.create(_FORM_LIFETIME):
        if outcome := slot.read():
            return _repeat(request, outcome)
        if time.monotonic() > deadline:
            warning = _("This form was sent before, and that request has not ended. Check the result before you retry.")
            messages.warning(request, warning)
            return HttpResponseRedirect(back)
        time.sleep(_POLL_SECONDS)
    try:
        response = view()
    except Exception:
        slot.delete()
        raise
    if isinstance(response, HttpResponseRedirect):
        slot.write({"location": response.url, "at": clock.now().timestamp(), "messages": _pending_messages(request)})
    else:
        slot.delete()
    return response


def keep_secret(owner: str, content: dict[str, str]) -> str:
    """Keeps `content` for `SECRET_MINUTES`. Returns a ticket for the address of the page that shows it."""
    ticket = secrets.token_hex(16)
    slot = _Slot("secret", owner, ticket)
    slot.create(timedelta(minutes=SECRET_MINUTES))
    slot.write(content)
    return ticket


def read_secret(owner: str, ticket: str) -> dict[str, str] | None:
    """Returns None if the secret has expired, was forgotten, or belongs to someone else."""
    return _Slot("secret", owner, ticket).read()


def forget_secret(owner: str, ticket: str) -> None:
    _Slot("secret", owner, ticket).delete()


def _pending_messages(request: HttpRequest) -> list[tuple[int, str]]:
    """Returns the level and the HTML of each message, since some of Django's hold a link."""
    pending = [(message.level, conditional_escape(message.message)) for message in messages.get_messages(request)]
    for level, html in pending:  # reading them has removed them
        messages.add_message(request, level, html)
    return list(pending)


def _repeat(request: HttpRequest, outcome: dict[str, Any]) -> HttpResponseRedirect:
    """Answers a repeated form with the redirect of the first."""
    if clock.now().timestamp() - outcome.get("at", 0) > _DOUBLE_SEND_SECONDS:
        # What the first one reported may no longer be true.
        warning = _("Nothing was done, because this form was sent before. To do it again, start from its button.")
        messages.warning(request, warning)
        return HttpResponseRedirect(outcome["location"])
    # After a double click the browser drops the first response, and with it the cookie that held the messages.
    pending = _pending_messages(request)
    notice = (messages.INFO, conditional_escape(_("The form was sent twice. The second one changed nothing.")))
    for level, html in (*outcome["messages"], notice):
        if (level, html) not in pending:
            messages.add_message(request, level, mark_safe(html))
    return HttpResponseRedirect(outcome["location"])


class _Slot:
    """One `Receipt`. The parts of its name give both its primary key and its encryption key."""

    def __init__(self, *name: object) -> None:
        text = json.dumps(name)
        self._key = salted_hmac("relay.receipt.key", text, algorithm="sha256").hexdigest()
        cipher_key = salted_hmac("relay.receipt.cipher", text, algorithm="sha256").digest()
        self._cipher = Fernet(base64.urlsafe_b64encode(cipher_key))

    def create(self, lifetime: timedelta) -> bool:
        """Returns False if the row exists. The primary key decides between requests that arrive together."""
        now = clock.now()
        self._row().filter(expires_at__lte=now).delete()
        return Receipt.objects.get_or_create(key=self._key, defaults={"expires_at": now + lifetime})[1]

    def write(self, content: dict[str, Any]) -> None:
        self._row().update(content=self._cipher.encrypt(json.dumps(content).encode()).decode())

    def read(self) -> dict[str, Any] | None:
        stored = self._row().filter(expires_at__gt=clock.now()).values_list("content", flat=True).first()
        return json.loads(self._cipher.decrypt(stored)) if stored else None

    def delete(self) -> None:
        self._row().delete()

    def _row(self) -> QuerySet[Receipt]:
        return Receipt.objects.filter(pk=self._key)

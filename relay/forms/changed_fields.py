"""A form that changes only what was edited in it, and notices what someone else changed while it was open."""

from contextlib import suppress
from typing import Any

from django import forms
from django.db.models import Model
from django.http import QueryDict
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

SHOWN = "shown_values"


class ChangedFieldsMixin(forms.BaseForm):
    """Keeps a form from saving stale values.

    Put it before `Form` or `ModelForm`. Give the stored values as `initial` or `instance`, on a POST too.
    The template renders `form.shown_values`, a hidden field with a fingerprint of each value that the page showed.
    Once the form is valid, `changed_data` names the fields to write. A field that was not edited has its stored value.
    """

    def full_clean(self) -> None:
        conflicts = self._compare_with_shown() if self.is_bound else []
        super().full_clean()
        for name in conflicts:
            self.add_error(name, self._conflict_message(name))

    @property
    def shown_values(self) -> str:
        fingerprints = " ".join(f"{name}:{self._stored_fingerprint(name)}" for name in self._editable())
        return forms.HiddenInput().render(self.add_prefix(SHOWN), fingerprints)

    @property
    def changed_data(self) -> list[str]:
        return [name for name in self._editable() if self._sent_fingerprint(name) != self._stored_fingerprint(name)]

    def _compare_with_shown(self) -> list[str]:
        """Returns the fields that both sides changed. Those that only the other side changed get its value."""
        shown = dict(pair.partition(":")[::2] for pair in self.data.get(self.add_prefix(SHOWN), "").split())
        conflicts = []
        for name in self._editable():
            stored, sent = self._stored_fingerprint(name), self._sent_fingerprint(name)
            if shown.get(name, stored) == stored or sent == stored:
                continue
            if sent == shown[name]:
                self._use_stored_value(name)
            else:
                conflicts.append(name)
        return conflicts

    def _use_stored_value(self, name: str) -> None:
        data, value = QueryDict(mutable=True), self._stored_value(name)
        data.update(self.data)
        if isinstance(value, list | tuple):
            data.setlist(self.add_prefix(name), [str(item) for item in value])
        else:
            data[self.add_prefix(name)] = _as_text(value)
        self.data = data

    def _conflict_message(self, name: str) -> str:
        is_choice_of_rows = isinstance(self.fields[name], forms.ModelMultipleChoiceField)
        value = self[name].initial if is_choice_of_rows else self._stored_value(name)
        return _(
            "Someone else changed this to “%(value)s” while the page was open, so nothing was saved. "
            "Save again to replace their value with yours."
        ) % {"value": ", ".join(map(str, value)) if isinstance(value, list | tuple) else _as_text(value)}

    def _editable(self) -> list[str]:
        return [name for name, field in self.fields.items() if not field.disabled]

    def _stored_value(self, name: str) -> Any:
        return self.fields[name].prepare_value(self[name].initial)

    def _stored_fingerprint(self, name: str) -> str:
        return _fingerprint(self.fields[name], self._stored_value(name))

    def _sent_fingerprint(self, name: str) -> str:
        return _fingerprint(self.fields[name], self[name].data)


def _fingerprint(field: forms.Field, value: Any) -> str:
    """Returns a digest of a value, which is the same before and after its trip through a browser."""
    with suppress(forms.ValidationError):
        value = field.to_python(value)
    if isinstance(field, forms.MultipleChoiceField | forms.ModelMultipleChoiceField):
        value = sorted(map(_as_text, value or ()))
    text = _as_text(value).replace("\r\n", "\n").replace("\r", "\n")
    if not isinstance(field.widget, forms.Textarea):
        text = text.replace("\n", "")  # a browser drops line ends from a one-line field
    return salted_hmac("relay.shown_value", text.encode(errors="replace"), algorithm="sha256").hexdigest()[:16]


def _as_text(value: Any) -> str:
    return "" if value is None else str(value.pk if isinstance(value, Model) else value)

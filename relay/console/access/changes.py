"""Says what the form of a user or a group changed, for History. The words hold no secret."""

from collections.abc import Collection, Iterable
from typing import Any

from django import forms
from django.contrib.auth.models import Permission
from django.db.models import QuerySet
from django.utils.text import Truncator, capfirst

_VALUE_LENGTH = 300


def describe_changes(form: forms.BaseForm, recorded: Collection[str]) -> str:
    """Says which fields a form changed. Of those that are `recorded`, it says from what to what."""
    sentences = []
    for name in form.changed_data:
        label = capfirst(form[name].label)
        old, new = form[name].initial, form.cleaned_data[name]
        if name not in recorded:
            sentences.append(f"{label}: changed (the value is not recorded).")
        elif isinstance(new, QuerySet):
            changes = {"added": _names(set(new) - set(old)), "removed": _names(set(old) - set(new))}
            listed = "; ".join(f"{verb} {names}" for verb, names in changes.items() if names)
            sentences.append(f"{label}: {listed}.")
        else:
            sentences.append(f"{label}: {_quoted(old)} → {_quoted(new)}.")
    return " ".join(sentences) or "Saved with no change."


def describe_addition(form: forms.BaseForm, recorded: Collection[str]) -> str:
    """Lists the values of a new row."""
    values = {capfirst(form[name].label): value for name, value in form.cleaned_data.items() if name in recorded}
    return " ".join(["Added.", *(f"{label}: {_quoted(value)}." for label, value in values.items() if value)])


def _names(rows: Iterable[Any]) -> str:
    names = (f"{it.content_type.app_label}.{it.codename}" if isinstance(it, Permission) else str(it) for it in rows)
    return ", ".join(sorted(names))


def _quoted(value: Any) -> str:
    if isinstance(value, QuerySet):
        return _names(value)
    return "empty" if value in (None, "", [], {}) else f"“{Truncator(str(value)).chars(_VALUE_LENGTH)}”"

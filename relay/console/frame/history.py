"""History: what a form changed, in words that hold no secret."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.utils.text import Truncator, capfirst

Writers = Mapping[str, Callable[[Any], object]]
"""By field, the function that writes its value for History. The values of other fields are left out."""

_VALUE_LENGTH = 300


def describe_changes(form: forms.BaseForm, writers: Writers) -> str:
    """Says which fields a form changed, from what to what."""
    sentences = []
    for name in form.changed_data:
        label = capfirst(form[name].label)
        old, new = form[name].initial, form.cleaned_data[name]
        if not (write := writers.get(name)):
            sentences.append(f"{label}: changed (the value is not recorded).")
        elif isinstance(new, QuerySet):
            sentences.append(f"{label}: {_added_and_removed(write, old, new)}.")
        else:
            sentences.append(f"{label}: {_quoted(write, old)} → {_quoted(write, new)}.")
    return " ".join(sentences) or "Saved with no change."


def describe_addition(form: forms.BaseForm, writers: Writers) -> str:
    """Lists the values of a new row."""
    values = [
        f"{capfirst(form[name].label)}: {_quoted(writers[name], value)}."
        for name, value in form.cleaned_data.items()
        if name in writers and value
    ]
    return " ".join(["Added.", *values])


def _added_and_removed(write: Callable[[Any], object], old: Iterable[Any], new: Iterable[Any]) -> str:
    """Describes the change of a many-to-many field, whose writer names one row."""
    before, after = ({str(write(row)) for row in rows} for rows in (old, new))
    changes = {"added": after - before, "removed": before - after}
    return "; ".join(f"{verb} {', '.join(sorted(names))}" for verb, names in changes.items() if names)


def _quoted(write: Callable[[Any], object], value: Any) -> str:
    if value in (None, "", [], {}):
        return "empty"
    if isinstance(value, QuerySet):
        return ", ".join(str(write(row)) for row in value)
    return f"“{Truncator(str(write(value))).chars(_VALUE_LENGTH)}”"

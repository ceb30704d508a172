"""The filters above the lists of large tables, which are paged by position."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from django import forms
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.delivery.causes import Cause
from relay.delivery.integration.registry import active_sources
from relay.operations import parsing
from relay.operations.paging import Position
from relay.text import tidy

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

PAGE_SIZE = 50
ANY = ("", gettext_lazy("Any"))


class ParsedField(forms.CharField):
    """Text that a function reads, such as one from `parsing`. Its value is None when the field is blank."""

    def __init__(
        self, parse: Callable[[str], Any], label: "StrOrPromise", hint: "StrOrPromise" = "", **options: Any
    ) -> None:
        options.setdefault("widget", forms.TextInput({"placeholder": hint, "size": 9}))
        super().__init__(label=label, **{"required": False, "max_length": 500, **options})
        self._parse = parse

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return self._parse(text) if text else None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


def _position(text: str) -> Position:
    if not (match := re.fullmatch(r"([0-9]{1,17})_([0-9]{1,18})", text)):
        raise ValueError(_("This is not a page of the list. Search again."))
    return Position(int(match[1]), int(match[2]))


def source_in_label(text: str) -> str:
    """Returns the name of the source that a label such as `tag_history 7` starts with, or nothing."""
    first_word = re.split(r"[^a-z_]", tidy(text).lower())[0]
    return first_word if first_word in active_sources() else ""


def parse_source_row(text: str) -> int:
    """Reads a row's id, alone or in a label that names its source. Of a label's numbers it takes the last."""
    numbers = re.findall(r"[0-9]+(?:,[0-9]{3})*", tidy(text)) if source_in_label(text) else []
    return parsing.number(numbers[-1] if numbers else text)


def time_field(label: "StrOrPromise", **options: Any) -> ParsedField:
    return ParsedField(parsing.host_time, label, gettext_lazy("2026-12-01, or 2h"), **options)


def end_time_field() -> ParsedField:
    """Returns the field for the end of a range. Its value is the last moment of the minute or day that was typed."""
    return ParsedField(parsing.end_time, gettext_lazy("To"), gettext_lazy("2026-12-01, or 2h"))


def choice_field(label: "StrOrPromise", choices: Callable[[], Any]) -> forms.ChoiceField:
    """Returns an optional choice. `choices` gives pairs of a value and a label."""
    return forms.ChoiceField(label=label, choices=lambda: [ANY, *choices()], required=False)


def source_field() -> forms.ChoiceField:
    return choice_field(gettext_lazy("Source"), lambda: [(name, name) for name in active_sources()])


def cause_field() -> forms.ChoiceField:
    return choice_field(gettext_lazy("Cause"), lambda: Cause.choices)


class Filter(forms.Form):
    """The form above a list. Its fields are all that the list takes from its address."""

    before = ParsedField(_position, gettext_lazy("Page"), widget=forms.HiddenInput)

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since >= until:
            self.add_error("until", _("The end must come after the start."))

    def chosen(self, *names: str) -> dict[str, Any]:
        """Returns the values of those of the fields that were filled in."""
        return {name: self.cleaned_data[name] for name in names if self.cleaned_data[name] not in (None, "")}

    def position(self) -> Position | None:
        return self.cleaned_data["before"] if self.is_valid() else None

    def ignored(self) -> list[str]:
        """Returns the names in the address that are no filter of this list."""
        return sorted(set(self.data) - set(self.fields))

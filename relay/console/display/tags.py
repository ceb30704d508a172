"""Tags and filters for the console's templates."""

from datetime import datetime
from typing import Any

from django import template
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext as _

from relay import languages
from relay.console.display import links, menu, summaries
from relay.console.display.states import STATE_LABELS
from relay.delivery.causes import Cause
from relay.delivery.integration.page_parts import Panel
from relay.forms import once
from relay.operations import formatting
from relay.transport import mask

register = template.Library()
register.filter("mask", mask)
register.filter("reason", languages.translate_reason)
register.filter("age", formatting.age)
register.filter("counted", summaries.count_deliveries)
register.simple_tag(links.deliveries, name="deliveries")
register.simple_tag(links.to, name="link")
register.simple_tag(once.hidden_input, name="once_field")


@register.filter
def when(time: datetime | None) -> str:
    return languages.zoned_time(time) if time else "–"


@register.filter
def ago(time: datetime) -> str:
    return _("%(span)s ago") % {"span": formatting.age(time)}


@register.filter
def sentence(text: str) -> str:
    """Adds the full stop of the page's language."""
    return _("%(sentence)s.") % {"sentence": text}


@register.filter
def cause_label(cause: str) -> str:
    return str(Cause(cause).label) if cause in Cause.values else cause


@register.filter
def number(value: int) -> str:
    return f"{value:,}"


@register.filter
def badge(state: str) -> str:
    """Shows a delivery's state, or one of the finer states of a waiting one."""
    return format_html('<span class="badge {}">{}</span>', state, STATE_LABELS[state])


@register.inclusion_tag("console/parts/post_fields.html", takes_context=True)
def post_fields(context: template.RequestContext, back: str = "") -> dict[str, str]:
    """Returns the hidden fields of every admin form: the CSRF token, the act-once token and the return URL."""
    # A question keeps the token of the form that led to it, so that going back and through both again is a repeat.
    return {"back": back or context.request.get_full_path(), "once": context.request.POST.get(once.FIELD, "")}


@register.filter
def commands(text: str) -> str:
    """Shows the text between backticks as code."""
    parts = enumerate(text.split("`"))
    return format_html_join("", "{}", ((format_html("<code>{}</code>", it) if n % 2 else it,) for n, it in parts))


@register.inclusion_tag("console/parts/menu.html", name="menu")
def show_menu(request: HttpRequest, apps: list[dict[str, Any]]) -> dict[str, Any]:
    sections = menu.sections(request, apps)
    return {"sections": sections, "current": menu.current_url(request, sections)}


@register.simple_tag(takes_context=True, name="panel")
def show_panel(context: template.RequestContext, panel: Panel) -> str:
    return render_to_string(panel.template, {**context.flatten(), **panel.context}, context.request)  # type: ignore[dict-item]

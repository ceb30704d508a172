"""The admin's menu, grouped by what operators come to do."""

from collections import defaultdict
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _

from relay.console.display import links
from relay.console.display.links import Link
from relay.delivery.integration.registry import active_integrations
from relay.delivery.models import Delivery, State

_OPERATIONS_APPS = ("delivery", "relay", "admin")
_ACCESS_APPS = ("auth", "axes")


def sections(request: HttpRequest, admin_apps: list[dict[str, Any]]) -> dict[str, list[Link]]:
    """Returns the links under each heading. `admin_apps` is Django's list of what the user may open."""
    by_label = {app["app_label"]: _model_links(app) for app in admin_apps}
    menu: dict[str, list[Link]] = defaultdict(list)
    menu[_("Operations")].append(Link(_("Overview"), reverse("admin:index")))
    for label in _OPERATIONS_APPS:
        menu[_("Operations")] += by_label.pop(label, [])
    access = [link for label in _ACCESS_APPS for link in by_label.pop(label, [])]
    for app in apps.get_app_configs():
        menu[str(app.verbose_name)] += by_label.get(app.label, [])
    for integration in active_integrations():
        permitted = [entry for entry in integration.menu_entries() if request.user.has_perm(entry.permission)]
        menu[str(integration.verbose_name)] += [Link(entry.label, entry.url) for entry in permitted]
    menu[_("Access")] += access
    return {heading: entries for heading, entries in menu.items() if entries}


def current_url(request: HttpRequest, menu: dict[str, list[Link]]) -> str:
    """Returns the address of the entry that the page belongs to."""
    here = f"{request.path}?state={request.GET.get('state')}"
    urls = [link.url for entries in menu.values() for link in entries if here.startswith(link.url)]
    return max(urls, key=len, default="")


def _model_links(app: dict[str, Any]) -> list[Link]:
    found = []
    for model in app["models"]:
        if not model["admin_url"]:
            continue
        own_name = getattr(admin.site.get_model_admin(model["model"]), "menu_name", "")
        found.append(Link(str(own_name or model["name"]), model["admin_url"]))
        if model["model"] is Delivery:
            found.append(Link(_("Failed"), links.deliveries(state=State.FAILED)))
            found.append(Link(_("Waiting"), links.deliveries(state=State.PENDING)))
    return found

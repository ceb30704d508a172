"""The admin pages for API keys."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from relay.console.display import links, summaries
from relay.console.display.links import Link
from relay.console.frame.actions import Action, NothingDone
from relay.console.frame.deleting import Delete
from relay.console.frame.editing import EditForm
from relay.console.frame.lists import StateFilter
from relay.console.frame.new_secrets import show_secret
from relay.console.frame.questions import Question
from relay.endpoints.accounts.labels import account_label
from relay.endpoints.admin import pages
from relay.endpoints.models import ApiKey, Scope
from relay.endpoints.services import api_keys
from relay.endpoints.services.permissions import Operation
from relay.text import tidy


class RevokedFilter(StateFilter):
    states = {
        "active": (gettext_lazy("Active"), Q(revoked_at=None)),
        "revoked": (gettext_lazy("Revoked"), ~Q(revoked_at=None)),
    }


class KeyForm(pages.OwnedForm):
    scopes = forms.MultipleChoiceField(
        label=gettext_lazy("Scopes"),
        choices=Scope.choices,
        widget=forms.CheckboxSelectMultiple,
        help_text=gettext_lazy(
            "An account's key takes the webhooks scopes. "
            "A platform key takes events:write to publish, and platform:manage to manage every account."
        ),
    )

    def clean_scopes(self) -> list[str]:
        if "account" in self.errors:
            return list(self.cleaned_data["scopes"])
        with pages.as_form_error():
            account = self.cleaned_data.get("account", self.instance.account)
            return api_keys.checked_scopes(account, self.cleaned_data["scopes"])


def _signed_endpoints(chosen: Sequence[ApiKey]) -> list[int]:
    return [endpoint.pk for endpoint in api_keys.signed_endpoints(chosen)]


def _destinations(chosen: Sequence[ApiKey]) -> list[str]:
    return [endpoint.destination for endpoint in api_keys.signed_endpoints(chosen)]


class Revoke(Action):
    name, label, permission = "revoke", gettext_lazy("Revoke"), "endpoints.change_apikey"
    in_list = on_page = True

    @classmethod
    def is_offered(cls, row: ApiKey) -> bool:
        return row.revoked_at is None

    def question(self) -> Question:
        if not (active := list(self.rows().filter(revoked_at=None).order_by("pk"))):
            raise NothingDone(_("Nothing was done, because those keys are revoked already."))
        endpoints = _signed_endpoints(active)
        warning = _("These endpoints are signed with one of the keys, and will be switched off: %(ids)s.")
        return Question(
            ngettext("Revoke %(count)s API key?", "Revoke %(count)s API keys?", len(active)) % {"count": len(active)},
            _("Revoke"),
            subject={"keys": [key.pk for key in active], "endpoints": endpoints},
            items=[self.pages.describe(key) for key in active],
            notes=[
                *summaries.waiting_note(_destinations(active)),
                _("Requests with a revoked key are refused at once. This cannot be undone."),
            ],
            warnings=[warning % {"ids": ", ".join(map(str, endpoints))}] if endpoints else [],
            dangerous=True,
        )

    def perform(self, subject: dict[str, list[int]]) -> None:
        revoked = [key for key in subject["keys"] if api_keys.revoke(pages.caller_of(self.request), key)]
        done = ngettext("%(count)s API key was revoked.", "%(count)s API keys were revoked.", len(revoked))
        messages.success(self.request, done % {"count": len(revoked)})


class DeleteKeys(Delete):
    permission = "endpoints.delete_apikey"

    def destinations(self, rows: Sequence[ApiKey]) -> list[str]:
        return _destinations(rows)

    def consequences(self, rows: Sequence[ApiKey]) -> list[str]:
        if not (endpoints := ", ".join(map(str, _signed_endpoints(rows)))):
            return []
        pages.caller_of(self.request).authorize(Operation.DELETE_ENDPOINT)
        return [
            _("These endpoints are signed with one of the keys, and are deleted too: %(ids)s.") % {"ids": endpoints}
        ]

    def delete(self, row: ApiKey) -> bool:
        api_keys.delete(pages.caller_of(self.request), row.pk)
        return True


@admin.register(ApiKey)
class KeyPages(pages.OwnedPages):
    form = KeyForm
    list_filter = (pages.AccountFilter, RevokedFilter)
    search_help_text = gettext_lazy("Start of the key, its name or its account")
    action_classes = (Revoke, DeleteKeys)
    list_display = ("key", "owner", "name", "scope_list", "created_at", "last_used_at", "state")
    readonly_fields = ("key", "owner", "scope_list", "state", "created_at", "last_used_at", "revoked_at")
    add_permissions, guarded_fields = Operation.ISSUE_KEY.permissions, {"scopes": Operation.CHOOSE_SCOPES}

    def describe(self, row: ApiKey) -> str:
        owner = account_label(row.account) if row.account else _("Platform")
        return " · ".join(filter(None, [str(row), row.name, owner]))

    def matching(self, text: str) -> Q:
        start = tidy(text).partition("...")[0][:10]  # `tidy` turns the printed … into three dots
        return Q(start__istartswith=start) | Q(name__icontains=text) | pages.account_matches(text, "account__")

    def get_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> Any:
        if not obj:
            return ("account", "platform", "name", "scopes")
        scopes = "scopes" if self.has_change_permission(request, obj) else "scope_list"
        return ("key", "owner", "state", "name", scopes, "created_at", "last_used_at", "revoked_at")

    def question_before_saving(self, request: HttpRequest, form: EditForm) -> Question | None:
        scopes = form.cleaned_data["scopes"]
        gains_manage = Scope.MANAGE in scopes and Scope.MANAGE not in (form.initial.get("scopes") or ())
        if gains_manage:
            pages.caller_of(request).authorize(Operation.GIVE_PLATFORM_SCOPE)
        if not (form.cleaned_data.get("platform") or gains_manage):
            return None
        powers = {
            Scope.PUBLISH.value: _("Whoever has this key can publish events for every account."),
            Scope.MANAGE.value: _("Whoever has this key can read, change and delete the data of every account."),
        }
        warnings = [powers[scope] for scope in scopes]
        title = _("Give this key access to every account?")
        return Question(title, _("Save the platform key"), subject=scopes, warnings=warnings, dangerous=True)

    def create(self, request: HttpRequest, row: Any, form: EditForm) -> None:
        issued = api_keys.issue(pages.caller_of(request, row.account), row.name, row.scopes)
        # Django goes on with this instance, for the response.
        row.pk, row.start, row.text = issued.key.pk, issued.key.start, issued.text

    def update(self, request: HttpRequest, row: ApiKey, changes: dict[str, Any]) -> None:
        api_keys.change(pages.caller_of(request), row.pk, changes)

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        return show_secret(request, _("Copy the API key now"), self.describe(obj), obj.text, self.page_url(obj.pk))

    def related_links(self, request: HttpRequest, row: ApiKey) -> list[Link]:
        signed = [
            Link(_("The endpoint that it signs for"), links.to("endpoints_endpoint_change", endpoint))
            for endpoint in _signed_endpoints([row])
        ]
        return [*signed, *(pages.account_links(row.account_id) if row.account_id else ())]

    @admin.display(description=gettext_lazy("key"))
    def key(self, key: ApiKey) -> str:
        return str(key)

    @admin.display(description=gettext_lazy("scopes"))
    def scope_list(self, key: ApiKey) -> str:
        return ", ".join(key.scopes)

    @admin.display(description=gettext_lazy("state"))
    def state(self, key: ApiKey) -> str:
        tone, label = ("", _("Revoked")) if key.revoked_at else ("delivered", _("Active"))
        return format_html('<span class="badge {}">{}</span>', tone, label)

"""The admin pages for endpoints, of accounts and of the platform."""

from dataclasses import replace
from typing import Any

from django.contrib import admin
from django.contrib.auth.models import AnonymousUser
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.display import links
from relay.console.display.links import Link
from relay.console.frame.lists import StateFilter
from relay.console.frame.new_secrets import show_secret
from relay.console.frame.questions import Question
from relay.endpoints import contracts, encryption
from relay.endpoints.admin import endpoint_actions as actions
from relay.endpoints.admin import pages
from relay.endpoints.admin.endpoint_form import EndpointForm
from relay.endpoints.formats.values import digest
from relay.endpoints.models import CHANNEL, Account, Endpoint
from relay.endpoints.services import endpoints, previews
from relay.endpoints.services.callers import Caller
from relay.endpoints.services.health import Health
from relay.endpoints.services.permissions import Operation
from relay.endpoints.subscriptions import custom_headers, event_types, switches
from relay.endpoints.subscriptions.credentials import stored_credentials
from relay.endpoints.subscriptions.credentials.form_fields import OAUTH_FIELDS
from relay.operations import parsing
from relay.text import tidy
from relay.transport import mask

_OWNER_FIELDS = ("account", "platform", "operational", "own_contract")
_FORM_FIELDS = {*_OWNER_FIELDS, *EndpointForm.declared_fields}
# A URL, a header or a template can hold a token, so only those who may change them see them whole.
_SHOWN_TO_VIEWERS = {
    "url": "address",
    "events": "types",
    "channels": "channel_names",
    "filter": "conditions",
    "headers": "header_names",
    "template": "has_template",
}


def destinations_matching(text: str) -> list[str] | None:
    """Returns the endpoints of the accounts that the text names, or else those whose masked URL it matches."""
    if accounts := list(Account.objects.filter(pages.account_matches(text)).values_list("pk", flat=True)):
        return [endpoint.destination for endpoint in Endpoint.objects.filter(account__in=accounts).only("pk")]
    anyone = Caller.of_operator(AnonymousUser())
    ids = endpoints.with_url(anyone, text) or endpoints.with_url(anyone, mask(text))
    return [Endpoint(pk=pk).destination for pk in ids] or None


class HealthFilter(StateFilter):
    states = {
        "healthy": (gettext_lazy("Healthy"), Q(disabled_at=None, failure_count=0)),
        "failing": (gettext_lazy("Failing"), Q(disabled_at=None, failure_count__gt=0)),
        "off": (gettext_lazy("Switched off"), ~Q(disabled_at=None)),
    }


@admin.register(Endpoint)
class EndpointPages(pages.OwnedPages):
    form = EndpointForm
    list_filter = (pages.AccountFilter, HealthFilter)
    search_help_text = gettext_lazy("Id, URL, description or account")
    action_classes = (
        actions.SwitchOn,
        actions.SendTest,
        actions.Recover,
        actions.SendPastEvents,
        actions.RollSecret,
        actions.SwitchOff,
        actions.DeleteEndpoints,
    )
    list_display = ("__str__", "address", "owner", "contract_name", "state", "failure_count")
    add_permissions = Operation.ADD_ENDPOINT.permissions
    guarded_fields = {"url": Operation.CHANGE_URL, "filter": Operation.READ_BODIES}

    def describe(self, row: Endpoint) -> str:
        return links.places([row.destination])[row.destination].label

    def matching(self, text: str) -> Q:
        if named := parsing.destination_numbers(text).get(CHANNEL):
            return Q(pk=named)
        by_id = pages.id_matches(tidy(text).lower().removeprefix("ep_")) | Q(uid=tidy(text))
        return by_id | Q(description__icontains=text) | pages.account_matches(text, "account__")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        found, _has_duplicates = super().get_search_results(request, queryset, search_term)
        return found | queryset.filter(pk__in=endpoints.with_url(pages.caller_of(request), search_term)), False

    def get_fieldsets(self, request: HttpRequest, obj: Endpoint | None = None) -> Any:
        main = ["url", "description"]
        sections = {
            None: [*_identity_fields(obj), *main] if obj else [*_OWNER_FIELDS, *main, "secret"],
            _("Health"): _health_fields(obj) if obj else [],
            _("Which events"): ["events", "channels", "filter"],
            _("Requests"): ["headers", "throttle_rate", "ordered", "auto_recover"],
            _("Authentication"): [*OAUTH_FIELDS, "certificate_pem"],
            _("Body"): ["preset", "template"],
        }
        if obj and obj.encrypted_certificate:
            sections[_("Authentication")] += ["certificate", "remove_certificate"]
        if obj and not self.has_change_permission(request, obj):
            sections |= {_("Authentication"): ["oauth_client", "certificate"], _("Body"): ["template"]}
            sections = {title: [_SHOWN_TO_VIEWERS.get(it, it) for it in names] for title, names in sections.items()}
        return [(title, {"fields": names}) for title, names in sections.items() if names]

    def get_readonly_fields(self, request: HttpRequest, obj: Endpoint | None = None) -> Any:
        shown = [field for _name, options in self.get_fieldsets(request, obj) for field in options["fields"]]
        return [field for field in shown if field not in _FORM_FIELDS]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        """Takes only the account's field from the model. The form declares the others itself."""
        return super().get_form(request, obj, change, **kwargs | {"fields": [] if obj else ["account"]})

    def question_before_saving(self, request: HttpRequest, form: Any) -> Question | None:
        question = self._question_about_platform(form)
        if not form.given.get("template"):
            return question
        preview = previews.of_template(pages.caller_of(request), form.endpoint, form.given)
        question = question or Question(_("Save this template?"), _("Save"))
        shown = format_html("{}<pre>{}</pre>", preview.caption, preview.problem or preview.body)
        return replace(question, items=[*question.items, shown])

    def _question_about_platform(self, form: Any) -> Question | None:
        endpoint = form.endpoint
        if endpoint.account_id or endpoint.operational or not form.given.keys() & {"url", "events"}:
            return None
        url, typed_events = form.given.get("url", endpoint.url), form.given.get("events", endpoint.events)
        contract = contracts.named(endpoint.contract)
        events = event_types.clean(typed_events, contract, platform=True, current=endpoint.events or ())
        return Question(
            _("Send every account's events to this URL?"),
            _("Save the platform endpoint") if endpoint.pk else _("Add the platform endpoint"),
            subject=[mask(url), events],
            items=[url, ", ".join(events)],
            warnings=[_("A platform endpoint receives the events of all accounts. Never give it a customer's URL.")],
            dangerous=True,
        )

    def create(self, request: HttpRequest, row: Any, form: Any) -> None:
        caller = pages.caller_of(request, row.account)
        caller = caller.within_operational() if row.operational else caller
        created = endpoints.create(caller, form.given, platform_contract=row.own_contract)
        # Django goes on with this instance, for the response.
        row.pk, row.new_secret = created.endpoint.pk, created.secret

    def update(self, request: HttpRequest, row: Any, changes: dict[str, Any]) -> None:
        endpoints.change(pages.caller_of(request), row.pk, row.given)

    def form_warnings(self, request: HttpRequest, row: Endpoint | None) -> list[str]:
        certificate = stored_credentials.certificate_summary(row) if row else None
        return [certificate.warning] if certificate and certificate.warning else []

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        return show_secret(request, _("Copy the secret now"), self.describe(obj), obj.new_secret, self.page_url(obj.pk))

    def destination_of(self, row: Endpoint) -> str:
        return row.destination

    def related_links(self, request: HttpRequest, row: Endpoint) -> list[Link]:
        found = [Link(_("This endpoint's deliveries"), links.deliveries(q=row.destination))]
        if row.api_key_id:
            found.append(Link(_("The key that signs for it"), links.to("endpoints_apikey_change", row.api_key_id)))
        return [*found, *(pages.account_links(row.account_id) if row.account_id else ())]

    @admin.display(description=gettext_lazy("account"), ordering="account__name")
    def owner(self, row: Endpoint) -> str:
        return _("Operational webhooks") if row.operational else pages.account_link(row.account)

    @admin.display(description="OAuth")
    def oauth_client(self, endpoint: Endpoint) -> str:
        oauth = stored_credentials.oauth_summary(endpoint)
        return f"{oauth.client_id} · {mask(oauth.token_url)}" if oauth else "-"

    @admin.display(description=gettext_lazy("Stored certificate"))
    def certificate(self, endpoint: Endpoint) -> str:
        certificate = stored_credentials.certificate_summary(endpoint)
        return certificate.description if certificate else "-"

    @admin.display(description=gettext_lazy("Latest failure"))
    def latest_failure(self, endpoint: Endpoint) -> str:
        found = Health(Caller.of_operator(AnonymousUser()), endpoint)
        counts = _("Waiting: %(waiting)s. Failed and not yet recovered: %(missed)s.")
        cause = found.last_failure.get_cause_display() if found.last_failure else "-"
        return f"{cause}\n" + counts % {"waiting": f"{found.waiting:,}", "missed": f"{found.missed:,}"}

    @admin.display(description=gettext_lazy("URL"))
    def address(self, endpoint: Endpoint) -> str:
        return mask(endpoint.url)

    @admin.display(description=gettext_lazy("contract"))
    def contract_name(self, endpoint: Endpoint) -> str:
        return endpoint.contract

    @admin.display(description=gettext_lazy("event types"))
    def types(self, endpoint: Endpoint) -> str:
        return ", ".join(endpoint.events)

    @admin.display(description=gettext_lazy("channels"))
    def channel_names(self, endpoint: Endpoint) -> str:
        return ", ".join(endpoint.channels) or "-"

    @admin.display(description=gettext_lazy("filter"))
    def conditions(self, endpoint: Endpoint) -> str:
        return endpoint.filter_json or "-"

    @admin.display(description=gettext_lazy("Template"), boolean=True)
    def has_template(self, endpoint: Endpoint) -> bool:
        return bool(endpoint.template_json)

    @admin.display(description=gettext_lazy("headers"))
    def header_names(self, endpoint: Endpoint) -> str:
        return ", ".join(custom_headers.masked(endpoint.encrypted_headers)) or "-"

    @admin.display(description=gettext_lazy("metadata"))
    def notes(self, endpoint: Endpoint) -> str:
        return "\n".join(f"{name}: {value}" for name, value in endpoint.metadata.items())

    @admin.display(description=gettext_lazy("state"))
    def state(self, endpoint: Endpoint) -> str:
        tone, label = ("retrying", _("Failing")) if endpoint.failure_count else ("delivered", _("Healthy"))
        if not endpoint.enabled:
            tone, label = "failed", _("Switched off")
        return format_html('<span class="badge {}">{}</span> {}', tone, label, switches.translated_reason(endpoint))

    @admin.display(description=gettext_lazy("secret"))
    def secret_state(self, endpoint: Endpoint) -> str:
        if not (secret := encryption.decrypt(endpoint.secret)):
            return _("No key in RELAY_ENCRYPTION_KEYS or SECRET_KEY decrypts it, so its deliveries are held.")
        if custom_headers.decrypt(endpoint.encrypted_headers) is None:
            return _("It can be decrypted, but the headers cannot. Deliveries are held until those are replaced.")
        if endpoint.api_key and endpoint.api_key.digest == digest(secret):
            return _("The API key %(key)s") % {"key": endpoint.api_key}
        return _("It can be decrypted.")


def _identity_fields(endpoint: Endpoint) -> list[str]:
    optional = {"uid": endpoint.uid, "notes": endpoint.metadata}
    return ["owner", "contract_name", *(name for name, value in optional.items() if value)]


def _health_fields(endpoint: Endpoint) -> list[str]:
    optional = {
        "failing_since": endpoint.failing_since,
        "disabled_at": endpoint.disabled_at,
        "latest_failure": endpoint.failure_count,
    }
    return ["state", "failure_count", *(name for name, value in optional.items() if value), "secret_state"]

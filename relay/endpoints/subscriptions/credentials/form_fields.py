"""The part of an endpoint's form that sets its credentials. A stored secret or key never appears in it."""

from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from relay.endpoints.errors import Invalid
from relay.endpoints.models import Endpoint
from relay.endpoints.subscriptions.credentials import stored_credentials

EXACT_TEXT = {"spellcheck": "false", "autocomplete": "off", "autocapitalize": "off"}
OAUTH_FIELDS = ("oauth_token_url", "oauth_client_id", "oauth_client_secret", "oauth_scopes")
CERTIFICATE_FIELDS = ("certificate_pem", "remove_certificate")

FIELD_OF_REFUSAL = {
    "oauth": "oauth_token_url",
    "client_certificate": "certificate_pem",
    **{name.replace("_", ".", 1): name for name in OAUTH_FIELDS},
}


def initial_credentials(endpoint: Endpoint) -> dict[str, str]:
    if not (oauth := stored_credentials.oauth_summary(endpoint)):
        return {}
    return {
        "oauth_token_url": oauth.token_url,
        "oauth_client_id": oauth.client_id,
        "oauth_scopes": " ".join(oauth.scopes),
    }


class CredentialFields(forms.Form):
    endpoint: Endpoint

    oauth_token_url = forms.CharField(
        label=_("OAuth token URL"),
        required=False,
        widget=forms.TextInput(EXACT_TEXT | {"inputmode": "url"}),
        help_text=_("If the receiver wants a token from the client-credentials grant. Empty this to stop using OAuth."),
    )
    oauth_client_id = forms.CharField(label=_("Client ID"), required=False, widget=forms.TextInput(EXACT_TEXT))
    oauth_client_secret = forms.CharField(
        label=_("Client secret"),
        required=False,
        widget=forms.TextInput(EXACT_TEXT),
        help_text=_("It is never shown again. Leave this empty to keep a stored one."),
    )
    oauth_scopes = forms.CharField(
        label=_("OAuth scopes"), required=False, widget=forms.TextInput(EXACT_TEXT), help_text=_("Separated by spaces.")
    )
    certificate_pem = forms.CharField(
        label=_("Client certificate"),
        required=False,
        widget=forms.Textarea(EXACT_TEXT | {"rows": 3, "placeholder": "-----BEGIN CERTIFICATE-----"}),
        help_text=_(
            "For mutual TLS: the certificate, its chain and its key, in PEM. Leave this empty to keep a stored one."
        ),
    )
    remove_certificate = forms.BooleanField(label=_("Remove the stored certificate"), required=False)

    def typed_credentials(self, url: str) -> dict[str, Any]:
        """Returns what was changed, as the registry takes it, or raises `Invalid`.

        The APIs drop credentials when the URL moves to another host. Here the page still shows them, so it asks.
        """
        typed, given = self.cleaned_data, dict[str, Any]()
        moves = stored_credentials.is_another_host(self.endpoint, url)
        if moves or set(OAUTH_FIELDS) & set(self.changed_data):
            oauth = {name.removeprefix("oauth_"): typed[name] for name in OAUTH_FIELDS}
            if self.endpoint.encrypted_oauth and not oauth["token_url"]:
                given["oauth"] = None
            elif any(oauth.values()):
                given["oauth"] = oauth
        if typed["certificate_pem"] or typed.get("remove_certificate"):
            given["client_certificate"] = typed["certificate_pem"]
        elif moves and self.endpoint.encrypted_certificate:
            problem = gettext("The certificate does not follow the URL to another host. Give it again, or remove it.")
            raise Invalid("client_certificate", problem)
        return given

"""E-mails to accounts. Each is stored in the transaction of the change that it reports, and sent after the commit."""

from datetime import datetime
from email.utils import getaddresses

from django.conf import settings
from django.utils.translation import gettext as _

from relay import languages
from relay.delivery import clock
from relay.delivery.causes import Cause
from relay.delivery.models import Outage
from relay.endpoints.formats.values import iso
from relay.endpoints.models import Account, Endpoint
from relay.endpoints.sending import advice
from relay.operations import mail
from relay.transport import mask

_API_STEPS = """  PATCH {path}  {{"enabled": true}}
  POST {path}/recover  {{"since": "{since}"}}"""


def queue_switch_off_notice(endpoint: Endpoint, reason: str) -> None:
    """Stores an e-mail to the endpoint's account, or to the operators if it is a platform endpoint."""
    account = endpoint.account
    with languages.use(account.language if account else settings.RELAY_ALERT_LANGUAGE):
        subject = _("Webhook endpoint %(id)s was switched off") % {"id": endpoint.pk}
        _queue(account, subject, [*_what_happened(endpoint, reason), *_what_to_do(endpoint)])


def queue_warning(endpoint: Endpoint, outage: Outage) -> None:
    """Stores an e-mail that tells a customer why their endpoint is failing, long before it is switched off."""
    assert endpoint.account
    with languages.use(endpoint.account.language):
        subject = _("Webhook endpoint %(id)s is failing") % {"id": endpoint.pk}
        opening = _("Webhook endpoint %(id)s of %(account)s is not accepting our requests.")
        cause = dict(Cause.choices).get(outage.cause, outage.cause)
        answer = _("HTTP status %(status)s") % {"status": outage.http_status} if outage.http_status else ""
        detail = answer or languages.translate_reason(outage.detail)
        paragraphs = [
            opening % {"id": endpoint.pk, "account": endpoint.account},
            _facts(endpoint, f"{cause}: {detail}" if detail else str(cause), outage.since),
            advice.for_cause(outage.cause, outage.http_status),
            *_where_to_look(endpoint),
        ]
        _queue(endpoint.account, subject, paragraphs)


def _queue(account: Account | None, subject: str, paragraphs: list[str]) -> None:
    if not account:
        mail.alert_operators(subject, paragraphs)
        return
    for address in _addresses(account):
        mail.queue(address, subject, paragraphs, owner=account.application_id)


def _facts(endpoint: Endpoint, reason: str, failing_since: datetime) -> str:
    lines = [
        _("URL: %(url)s") % {"url": mask(endpoint.url)},
        _("Reason: %(reason)s") % {"reason": reason},
        _("Failing since: %(time)s") % {"time": languages.zoned_time(failing_since)},
    ]
    return "\n".join(lines)


def _where_to_look(endpoint: Endpoint) -> list[str]:
    retries = _("Each event is tried several times. Those that fail for good are kept, and can be sent again.")
    if address := _portal_address():
        return [retries, _("The portal shows each attempt:"), f"  {address}"]
    return [retries, _("The API shows each attempt:"), f"  GET /v1/webhooks/{endpoint.pk}/deliveries"]


def _addresses(account: Account) -> list[str]:
    """Returns the account's address. An app that was written for Svix keeps it in the metadata, as free text."""
    if account.email:
        return [account.email]
    in_metadata = str((account.metadata or {}).get("svix.email", ""))
    return [address for _name, address in getaddresses([in_metadata.strip()]) if "@" in address]


def _what_happened(endpoint: Endpoint, reason: str) -> list[str]:
    if endpoint.account:
        opening = _("Webhook endpoint %(id)s of %(account)s was switched off.")
    else:
        opening = _("Webhook endpoint %(id)s of the platform was switched off.")
    return [
        opening % {"id": endpoint.pk, "account": endpoint.account},
        _facts(endpoint, languages.translate_reason(reason), endpoint.failing_since or clock.now()),
        _("Nothing is sent to it while it is off. Its events are kept as failed deliveries."),
    ]


def _what_to_do(endpoint: Endpoint) -> list[str]:
    if not endpoint.account:
        return [_("Once the receiver works again, switch it on in the admin and recover what it missed.")]
    since = iso(endpoint.failing_since or clock.now(), "seconds")
    api_steps = _API_STEPS.format(path=f"/v1/webhooks/{endpoint.pk}", since=since)
    if address := _portal_address():
        in_portal = _("Once the receiver works again, switch it on in the portal and recover what it missed:")
        return [in_portal, f"  {address}", _("Or use the API:"), api_steps]
    return [_("Once the receiver works again, switch it on and recover what it missed:"), api_steps]


def _portal_address() -> str:
    """Returns the link for an e-mail. It carries no token, so the app's page that opens the portal comes first."""
    return str(
        settings.RELAY_PORTAL_RETURN_URL or (settings.RELAY_PORTAL_URL and f"{settings.RELAY_PORTAL_URL}/portal/")
    )

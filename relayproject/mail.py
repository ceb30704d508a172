"""Turns `EMAIL_URL` into Django's e-mail settings."""

from collections.abc import Callable
from enum import Enum
from ipaddress import ip_address
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import environ
from django.core.exceptions import ImproperlyConfigured

from relayproject import env, service_urls

T = TypeVar("T")


class Security(Enum):
    """How a connection to a mail server is protected. The value is the usual port."""

    NONE = 25
    STARTTLS = 587
    TLS = 465


_SMTP_SCHEMES = {
    "smtp": Security.NONE,
    "smtp+tls": Security.STARTTLS,
    "submission": Security.STARTTLS,
    "smtps": Security.TLS,
    "smtp+ssl": Security.TLS,
}
# Each is both an option that is true or false, and a value of the option `encryption`.
_SWITCHES = {"tls": Security.STARTTLS, "ssl": Security.TLS}
_OPTIONS = (*_SWITCHES, "encryption", "timeout")


def configure(url: str) -> dict[str, Any]:
    """Returns the `EMAIL_*` settings for a URL. An unknown or contradictory option is refused."""
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    address, _, query = service_urls.escape(f"{scheme}://{rest}", _OPTIONS).partition("?")
    options = {name.lower(): value for name, value in parse_qsl(query, keep_blank_values=True)}
    if options.keys() - set(_OPTIONS):
        raise ImproperlyConfigured(
            "EMAIL_URL has an unknown option after its `?`. Use only these: tls, ssl, encryption, timeout."
        )
    if scheme not in _SMTP_SCHEMES:
        return dict(environ.Env.email_url_config(address))
    server: dict[str, Any] = environ.Env.email_url_config(f"smtp{address.removeprefix(scheme)}")
    if not server["EMAIL_HOST"]:
        raise ValueError("no host")
    if "timeout" in options:
        server["EMAIL_TIMEOUT"] = _read_option(options, "timeout", env.between(float, 1.0, 120.0), "1 to 120 seconds")
    security = _security_on_port(_requested_security(scheme, options), server["EMAIL_PORT"])
    exposes_password = security is Security.NONE and server["EMAIL_HOST_PASSWORD"] and not _is_loopback(server)
    return server | {
        "EMAIL_BACKEND": "relayproject.smtp.EmailBackend",
        "EMAIL_PORT": server["EMAIL_PORT"] or security.value,
        "EMAIL_USE_TLS": security is Security.STARTTLS or bool(exposes_password),
        "EMAIL_USE_SSL": security is Security.TLS,
    }


def _is_loopback(server: dict[str, Any]) -> bool:
    try:
        return ip_address(server["EMAIL_HOST"]).is_loopback
    except ValueError:
        return bool(server["EMAIL_HOST"] == "localhost")


def _read_option(options: dict[str, str], name: str, convert: Callable[[str], T], expected: str) -> T:
    try:
        return convert(options[name].strip().lower())
    except (KeyError, ValueError):
        raise ImproperlyConfigured(f"EMAIL_URL has a malformed option. Set {name} to {expected}.") from None


def _requested_security(scheme: str, options: dict[str, str]) -> Security:
    by_scheme = _SMTP_SCHEMES[scheme]
    requested, refused = set[Security](), set[Security]()
    for name in options.keys() & _SWITCHES.keys():
        is_on = _read_option(options, name, env.switch, "true or false")
        (requested if is_on else refused).add(_SWITCHES[name])
    if "encryption" in options:
        requested.add(_read_option(options, "encryption", _SWITCHES.__getitem__, "tls or ssl"))
    if len(requested) > 1 or refused & {by_scheme, *requested}:
        raise ImproperlyConfigured(
            "EMAIL_URL contradicts itself about TLS. Use smtp+tls:// for STARTTLS or smtps:// for TLS, with no option."
        )
    return requested.pop() if requested and by_scheme is Security.NONE else by_scheme


def _security_on_port(requested: Security, port: int | None) -> Security:
    """Returns the kind of TLS that a standard port takes, since providers say "TLS" and "SSL" for either kind.

    It never turns TLS into plain text.
    """
    if port == Security.TLS.value:
        return Security.TLS
    if requested is Security.TLS and port in (25, 587, 2525):
        return Security.STARTTLS
    return requested

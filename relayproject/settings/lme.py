"""The two L Message channels."""

import os
import re
from datetime import timedelta

from django.core.exceptions import ImproperlyConfigured

from relay.lme.events.actions import FRIEND_INFO_ACTIONS
from relay.lme.host.laravel import parse_key
from relayproject import env
from relayproject.settings.base import DATABASES


def _column(name: str) -> str:
    if not re.fullmatch(r"\w{1,64}", name, re.ASCII):
        raise ValueError(name)
    return name


def _optional_column(name: str) -> str | None:
    return None if name.lower() == "none" else _column(name)


def _action(pair: str) -> tuple[int, str]:
    code, name = pair.split("=")
    return int(code), env.one_of(*FRIEND_INFO_ACTIONS)(name)


# Unlike every other setting, this one means something when it is empty.
_channels = "" if "RELAY_CHANNELS" in os.environ else "line,lme"
RELAY_CHANNELS = sorted(
    set(env.items("RELAY_CHANNELS", env.one_of("line", "lme"), _channels, "nothing, or to line, lme or both"))
)

_KEY = "the host's APP_KEY: 32 characters, or base64: and 32 bytes in base64"
LARAVEL_APP_KEY = env.read("LARAVEL_APP_KEY", parse_key, None, _KEY, secret=True)
LARAVEL_PREVIOUS_KEYS = [
    key
    for name in ("LARAVEL_PREVIOUS_KEYS", "APP_PREVIOUS_KEYS")
    for key in env.items(name, parse_key, "", f"older values of {_KEY}", secret=True)
]

RELAY_LME_TIMEOUT = env.seconds("RELAY_LME_TIMEOUT_SECONDS", 15, 0.1, 300)
RELAY_LME_RETRY = env.seconds("RELAY_LME_RETRY_SECONDS", 60, 0, 86_400)
RELAY_LME_STUCK_AFTER = timedelta(minutes=env.integer("RELAY_LME_STUCK_MINUTES", 15, 1, 10_080))
RELAY_LME_SIGNED_CONTENT = env.choice("RELAY_LME_SIGNED_CONTENT", "body", "timestamp+body")
RELAY_LME_ORDERED = env.boolean("RELAY_LME_ORDERED", False)
RELAY_LME_CATCH_UP = env.duration("RELAY_LME_CATCH_UP_HOURS", "hours", 0, 0, 720)

RELAY_FLAG_COLUMN = env.read("RELAY_FLAG_COLUMN", _column, "status_sync", "a column name")
RELAY_FLAG_PENDING = {"null": None, "0": 0}[env.choice("RELAY_FLAG_PENDING", "null", "0")]
RELAY_CALLBACK_FLAG_COLUMN = env.read(
    "RELAY_CALLBACK_FLAG_COLUMN", _optional_column, RELAY_FLAG_COLUMN, "a column name or none"
)
DATABASES["callback"]["MAY_BE_REPLICA"] = RELAY_CALLBACK_FLAG_COLUMN is None  # the relay then only reads it
RELAY_FRIEND_INFO_OPTION_COLUMN = env.read(
    "RELAY_FRIEND_INFO_OPTION_COLUMN", _optional_column, None, "a column name or none"
)

_actions = env.items(
    "RELAY_FRIEND_INFO_ACTIONS",
    _action,
    "1=set,2=set,3=clear",
    f"pairs like 1=set, each naming one of {' '.join(FRIEND_INFO_ACTIONS)}",
)
RELAY_FRIEND_INFO_ACTIONS = dict(_actions)
if len(RELAY_FRIEND_INFO_ACTIONS) != len(set(_actions)):
    raise ImproperlyConfigured("RELAY_FRIEND_INFO_ACTIONS gives one code two names. List each code once.")

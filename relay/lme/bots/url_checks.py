"""Checks bots' URLs against the transport's rules, without sending anything."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from relay.delivery import network
from relay.languages import translate_reason
from relay.lme.host.bot_settings import BLANK_URL
from relay.transport import Refused, trim_url

_LOOK_UPS_AT_ONCE = 50


def refusals(urls: Iterable[str], look_up_seconds: float = 2) -> dict[str, str]:
    """Returns each URL that the relay would not send to, with the reason. With 0 seconds it uses no DNS."""
    distinct = list(set(urls))
    with ThreadPoolExecutor(_LOOK_UPS_AT_ONCE) as pool:
        check = partial(_refusal, look_up_seconds)
        reasons = pool.map(check, distinct) if look_up_seconds else map(check, distinct)
        return {url: translate_reason(reason) for url, reason in zip(distinct, reasons, strict=True) if reason}


def _refusal(look_up_seconds: float, url: str) -> str:
    if not trim_url(url):
        return BLANK_URL
    try:
        network.rules().check(url, look_up_seconds=look_up_seconds)
    except Refused as reason:
        return str(reason)
    return ""

import re
from base64 import b64decode
from ipaddress import ip_network
from urllib.parse import quote, unquote_to_bytes, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relay import reasons
from relay.transport import Failure, Refused, Rules, mask, trim_url
from relay.transport.result import TransportError
from relay.transport.urls import MAX_LENGTH, parse

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
pieces = st.sampled_from([*"/\\@:?#[]%. \t\n。／＠a1例", "%2f", "::1", "443", "hooks.example", "other.example"])
printable = st.text(st.characters(exclude_categories=["Cc", "Cs"]), max_size=30)


@pytest.mark.parametrize(
    ("text", "host", "port", "target"),
    [
        ("https://hooks.example", "hooks.example", 443, "/"),
        ("HTTPS://Hooks.Example:443/Path", "hooks.example", 443, "/Path"),
        ("\u3000 https://hooks.example/a\r\n", "hooks.example", 443, "/a"),
        ("\ufeff https://hooks.example/a\u200b", "hooks.example", 443, "/a"),
        ("https://hooks.example:?a=1#part", "hooks.example", 443, "/?a=1"),
        ("https://ｈｏｏｋｓ。example:８４４３/", "hooks.example", 8443, "/"),
        ("https://my_app.example/", "my_app.example", 443, "/"),
        ("https://[2606:2800:0::1]:8443/", "2606:2800::1", 8443, "/"),
        ("https://hooks.example/@other.example", "hooks.example", 443, "/@other.example"),
        ("https://hooks.example#@other.example", "hooks.example", 443, "/"),
    ],
)
def test_urls_as_people_write_them(text, host, port, target):
    url = parse(text)
    assert (url.host, url.port, url.target, url.authorization) == (host, port, target, None)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "must start with https://"),
        ("http://hooks.example/", "must start with https://"),
        ("hooks.example/hook", "must start with https://"),
        ("https:/hooks.example", "must start with https://"),
        ("https:///hook", "no valid host"),
        ("https://hooks..example/", "no valid host"),
        ("https://hooks example/", "no valid host"),
        ("https://%68ooks.example/", "no valid host"),
        ("https://hooks.example／other.example/", "no valid host"),
        ("https://[fe80::1%25eth0]/", "no valid host"),
        ("https://[2606:2800::1/", "no valid"),
        (f"https://{'a' * 64}.example/", "no valid host"),
        ("https://hooks.example:0/", "no valid port"),
        ("https://hooks.example:65536/", "no valid port"),
        ("https://hooks.example:https/", "no valid port"),
        ("https://hooks.example:8443/", "must use port 443, not 8443"),
        ("https://hooks.example\\@other.example/", "backslash"),
        ("https://hooks.example\\.other.example/", "backslash"),
        ("https://hooks.example/a\r\nHost: other.example", "control character"),
        ("https://hooks.example/\ud800", "control character"),
        pytest.param("https://hooks.example/" + "a" * MAX_LENGTH, "longer than 2048", id="long"),
        ("https://10.0.0.1/", "private"),
        ("https://0xa.1/", "10.0.0.1 is not a public address"),
        ("https://LocalHost./", "loopback"),
        ("https://app.localhost/", "loopback"),
    ],
    ids=ascii,
)
def test_a_refusal_says_why(text, why, network):
    with pytest.raises(Refused, match=why) as refused:
        Rules().check(text)
    assert reasons.render(str(refused.value), "ja[{}]".format).startswith("ja[")
    assert network.looked_up == network.dialled == []


def test_a_saved_url_is_judged_by_its_addresses_and_nothing_is_dialled(network):
    network.names["inside.example"] = ["10.1.2.3"]
    with pytest.raises(Refused, match="private"):
        Rules().check("https://inside.example/")
    Rules(networks=[ip_network("10.1.0.0/16")]).check("https://inside.example/")
    Rules().check("https://not-set-up-yet.example/")
    Rules().check("https://other.example/", look_up_seconds=0)
    assert "other.example" not in network.looked_up
    assert network.dialled == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://hooks.example/v1/hook", "https://hooks.example/v1/hook"),
        ("https://me:pw@hooks.example:8443/api/T0K3N?key=k", "https://•••@hooks.example:8443/api/•••?•••"),
        ("https://hooks.example/hook/qzkxwvbn", "https://hooks.example/hook/•••"),
        ("https://[2606:2800::1]/", "https://[2606:2800::1]/"),
        ("http://hooks.example/T0K3N", "http://hooks.example/•••"),
        ("ftp://hooks.example/T0K3N", "(unusable URL)"),
        (" ", ""),
    ],
)
def test_masking(text, shown):
    assert mask(text) == shown


@pytest.mark.parametrize("unseen", "\u200e\u200f\u200d\u202c\u2060\u2069\xad\xa0\ufe0f\u3164\U000e0001", ids=ascii)
def test_invisible_characters_are_trimmed_from_both_ends_only(unseen):
    pasted = f"{unseen} {unseen}https://hooks.example/a{unseen}b{unseen}\r\n{unseen}"
    assert trim_url(pasted) == f"https://hooks.example/a{unseen}b"
    assert parse(pasted).target == f"/a{quote(unseen)}b"
    assert trim_url(unseen) == mask(unseen) == ""


@seeded
@given(st.lists(pieces, max_size=8).map("".join) | st.text())
def test_any_text_is_refused_or_safe_to_put_in_a_request(rest):
    try:
        url = parse(f"https://{rest}")
    except TransportError as error:
        url = error
    if isinstance(url, TransportError):
        assert url.failure is Failure.BAD_URL
    else:
        assert re.fullmatch(r"[a-z0-9_.:-]+", url.host)
        assert re.fullmatch(r"/[!\"$-~]*", url.target)
        assert 0 < url.port < 65536


@seeded
@given(*[st.lists(st.sampled_from([*"/\\@:?#.", "other.example", "443"]), max_size=3).map("".join)] * 2)
def test_an_accepted_host_is_the_one_that_other_parsers_see(before, after):
    text = f"https://{before}hooks.example{after}"
    try:
        host = parse(text).host
    except TransportError:
        return
    assert host == urlsplit(text).hostname == urlsplit(text.replace("\\", "/")).hostname


@seeded
@given(st.from_regex(r"/([!\"$-~]|%[0-9a-fA-F]{2})*", fullmatch=True))
def test_a_target_that_can_travel_is_never_rewritten(target):
    assert parse(f"https://hooks.example{target}").target == target


@seeded
@given(printable.filter(lambda text: "#" not in text))
def test_any_other_target_keeps_its_meaning(text):
    assert unquote_to_bytes(parse(f"https://hooks.example/{text}.").target) == unquote_to_bytes(f"/{text}.")


@seeded
@given(printable, printable)
def test_any_credentials_survive_and_are_masked(user, password):
    text = f"https://{quote(user, safe='')}:{quote(password, safe='')}@hooks.example/"
    assert b64decode(parse(text).authorization.removeprefix("Basic ")).decode() == f"{user}:{password}"
    assert mask(text) == "https://•••@hooks.example/"

from ipaddress import ip_address, ip_network

import pytest

from relay.transport.addresses import forbidden_reason

# The first and last address of a range, its reason, and the reasons of the addresses just below and above it.
RANGES = [
    ("0.0.0.0", "0.255.255.255", "this network", ..., None),
    ("10.0.0.0", "10.255.255.255", "private", None, None),
    ("100.64.0.0", "100.127.255.255", "carrier-grade NAT", None, None),
    ("127.0.0.0", "127.255.255.255", "loopback", None, None),
    ("168.63.129.16", "168.63.129.16", "cloud metadata", None, None),
    ("169.254.0.0", "169.254.255.255", "link-local", None, None),
    ("172.16.0.0", "172.31.255.255", "private", None, None),
    ("192.0.0.0", "192.0.0.255", "protocol assignment", None, None),
    ("192.0.2.0", "192.0.2.255", "documentation", None, None),
    ("192.88.99.0", "192.88.99.255", "6to4", None, None),
    ("192.168.0.0", "192.168.255.255", "private", None, None),
    ("198.18.0.0", "198.19.255.255", "benchmarking", None, None),
    ("198.51.100.0", "198.51.100.255", "documentation", None, None),
    ("203.0.113.0", "203.0.113.255", "documentation", None, None),
    ("224.0.0.0", "239.255.255.255", "multicast", None, "reserved"),
    ("240.0.0.0", "255.255.255.255", "reserved", "multicast", ...),
    ("::1", "::1", "loopback", "reserved", "reserved"),
    ("::ffff:0.0.0.0", "::ffff:255.255.255.255", "IPv4-mapped", "reserved", "reserved"),
    ("64:ff9b::", "64:ff9b::ffff:ffff", "NAT64", "reserved", "reserved"),
    ("64:ff9b:1::", "64:ff9b:1:F", "NAT64", "reserved", "reserved"),
    ("2000::", "2000:F", None, "reserved", "protocol assignment"),
    ("2001::", "2001:1ff:F", "protocol assignment", None, None),
    ("2001:db8::", "2001:db8:F", "documentation", None, None),
    ("2002::", "2002:F", "6to4", None, None),
    ("3fff::", "3fff:fff:F", "documentation", None, None),
    ("4000::", "fbff:F", "reserved", None, "private"),
    ("fc00::", "fdff:F", "private", "reserved", "reserved"),
    ("fe80::", "febf:F", "link-local", "reserved", "site-local"),
    ("fec0::", "feff:F", "site-local", "link-local", "multicast"),
    ("ff00::", "ffff:F", "multicast", "site-local", ...),
]


@pytest.mark.parametrize(("first", "last", "reason", "below", "above"), RANGES)
def test_each_range_ends_where_it_should(first, last, reason, below, above):
    first, last = ip_address(first), ip_address(last.replace(":F", ":ffff" * (8 - last.count(":"))))
    assert forbidden_reason(first) == forbidden_reason(last) == reason
    assert below is ... or forbidden_reason(first - 1) == below
    assert above is ... or forbidden_reason(last + 1) == above


@pytest.mark.parametrize("form", ["::ffff:{}", "::{}", "::ffff:0:{}", "64:ff9b::{}"])
@pytest.mark.parametrize("inner", ["10.0.0.1", "93.184.216.34"])
def test_an_ipv4_address_inside_an_ipv6_one_is_never_public(form, inner):
    assert forbidden_reason(ip_address(form.format(inner)))


def test_an_allowed_network_lets_through_only_its_own_addresses():
    allowed = [ip_network("10.1.0.0/16"), ip_network("fd00::/64")]
    addresses = ["10.1.0.0", "10.1.255.255", "fd00::5", "10.0.255.255", "10.2.0.0", "::ffff:10.1.0.1"]
    reasons = [forbidden_reason(ip_address(address), allowed) for address in addresses]
    assert reasons == [None, None, None, "private", "private", "IPv4-mapped"]

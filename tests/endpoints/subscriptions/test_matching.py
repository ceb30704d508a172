"""Which events an endpoint's types, channels and filter let through. No database is needed."""

import json

import pytest

from relay.endpoints.errors import Invalid
from relay.endpoints.formats import exact_json
from relay.endpoints.subscriptions import filters, matching


def read(text):
    return exact_json.loads(text.encode(), "data")


def subscription(events=("*",), channels=(), filter="{}", contract="standard"):
    return matching.subscription(contract, json.dumps(events), json.dumps(channels), filters.clean(read(filter)))


def test_a_pattern_takes_every_type_with_its_start():
    types = ["order.paid", "ORDER.item.added", "order", "orders.paid", "pre.order.paid", "user.made", "user.made.x"]
    wanted = subscription(["Order.*", "user.made"])
    assert [name for name in types if wanted.matches(name, (), {})] == ["order.paid", "ORDER.item.added", "user.made"]


def test_a_pattern_stays_within_a_contracts_own_types():
    reports = subscription(["message.*"], contract="zgateway").types
    assert [reports.matches(f"message.{end}") for end in ("delivered", "failed", "created")] == [True, True, False]


def test_channels():
    published = [(), ("eu",), ("EU",), ("us", "jp")]
    assert [subscription(channels=["eu", "jp"]).matches("a", each, {}) for each in published] == [
        False,
        True,
        False,
        True,
    ]
    assert all(subscription().matches("a", each, {}) for each in published)


@pytest.mark.parametrize(
    ("rule", "matching_values", "other_values"),
    [
        ("true", ["true", "[1, true]"], ["1", '"true"', "1.0", "[1]"]),
        ("1", ["1", "1.0", "1e0"], ["true", '"1"', "1.0000000000000000000001", "1e99999999999999999999"]),
        ("0", ["0", "-0", "0.0"], ["false", "null", '""', "[]", "{}"]),
        ("null", ["null"], ["0", "false", '""']),
        ("9007199254740993", ["9007199254740993"], ["9007199254740992"]),
        ('["JPY", "VND"]', ['"JPY"', '"VND"', '["a", ["JPY"]]'], ['"jpy"', '"JPY "', '[{"JPY": 1}]']),
        ('{"min": 100}', ["100", "1e2", "1e999999"], ["99.99999999999999999999999999999999", '"150"', "null"]),
        ('{"min": 0, "max": 0.3}', ["0", "0.3", "[1, 0]"], ["[-1, 1]", "0.30000000000000001", "-1", "false"]),
        ('{"prefix": "A-"}', ['"A-"', '"A-1"'], ['"a-1"', '"BA-1"', "1"]),
    ],
)
def test_each_kind_of_condition(rule, matching_values, other_values):
    wanted = subscription(filter=f'{{"order.x": {rule}}}')
    for value in matching_values + other_values:
        assert wanted.matches("a", (), read(f'{{"order": {{"x": {value}}}}}')) is (value in matching_values), value
    for without_the_path in ({}, {"order": {}}, {"order": None}, {"order": "x"}, {"order": ["x"]}):
        assert not wanted.matches("a", (), without_the_path)


def test_a_path_goes_through_lists():
    wanted = subscription(filter='{"orders.items.sku": {"prefix": "A-"}}')
    items = [{"sku": "B-1"}, None, {}, {"sku": ["A-1"]}]
    assert wanted.matches("a", (), {"orders": [{"items": []}, {"items": items}]})
    assert not wanted.matches("a", (), {"orders": [{"items": items[:3]}, {"sku": "A-1"}]})


def test_all_conditions_must_hold():
    wanted = subscription(filter='{"a": 1, " b ": 2}')
    assert [wanted.matches("a", (), {"a": 1, "b": b}) for b in (2, 3)] == [True, False]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("paid", "JSON object"),
        ("[1]", "JSON object"),
        (json.dumps({f"k{n}": 1 for n in range(21)}), "20 conditions"),
        (json.dumps({"a": list(range(101))}), "1 to 100 values"),
        (json.dumps({"a": "x" * 17_000}), "16384 bytes"),
        ('{"a": []}', "1 to 100 values"),
        ('{"a": [[1]]}', "strings, numbers"),
        ('{"a..b": 1}', "not a path"),
        ('{"": 1}', "not a path"),
        ('{"a": 1, "a ": 2}', "'a' twice"),
        ('{"b": 0, "a": 1, "\\u0061": 2}', "'a' twice"),
        ('{"a": {"min": 1, "min": 2}}', "'min' twice"),
        ('{"order": {"currency": "JPY"}}', "nested path"),
        ('{"a": {}}', "min and max"),
        ('{"a": {"min": 1, "prefix": "x"}}', "min and max"),
        ('{"a": {"min": "1"}}', "must be numbers"),
        ('{"a": {"min": 2, "max": 1}}', "above max"),
        ('{"a": {"prefix": 1}}', "must be a string"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_filter_is_refused(text, problem):
    with pytest.raises(Invalid, match=f"^filter: .*{problem}"):
        filters.clean(filters.from_text(text))

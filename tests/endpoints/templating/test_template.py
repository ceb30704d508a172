"""What a template makes of an event's data. No database is needed."""

import json
import random
import re

import pytest

from relay.delivery.integration.channel import Unbuildable
from relay.endpoints.errors import Invalid
from relay.endpoints.formats import exact_json
from relay.endpoints.subscriptions import json_fields
from relay.endpoints.templating import escaping, template
from relay.endpoints.templating.presets import PRESETS

DATA = '{"id": 7, "total": 1.10, "paid": true, "note": "a \\"b\\"\\n{{type}}", "items": [{"sku": "A"}], "none": null}'
MARKUP = "<!channel> <@U1> <users/all> @everyone @here *b* [x](https://x.test) <b>&amp; `c` \\"


def render(value, data=None, event_type="order.paid"):
    data = exact_json.loads(DATA.encode(), "data") if data is None else data
    return template.load(json_fields.clean_template(value)).render({"type": event_type, "data": data})


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("{{data.total}}", "1.10"),
        (["{{ data.paid }}", "{{data.items}}", "{{data.items.0.sku}}"], '[true,[{"sku":"A"}],"A"]'),
        (
            ["{{data.x}}", "{{data.items.1}}", "{{data.id.x}}", "{{7*7}}", "{{type.upper}}"],
            "[null,null,null,null,null]",
        ),
        ("#{{data.id}}{{data.x}}{{data.none}} {{data.total}} {{data.paid}}", '"#7 1.10 true"'),
        ("{{data.id}}{{data.id}}", '"77"'),
        ("{{data.id|text}}", '"7"'),
        ("- {{data.note}} {{data.items}}", r'"- a \"b\"\n{{type}} [{\"sku\":\"A\"}]"'),
        ({"{{type}}": "{{ {{}} {type}", "b": [{}, [], None]}, '{"{{type}}":"{{ {{}} {type}","b":[{},[],null]}'),
        ("{{type | Text: 6}}", '"order…"'),
    ],
)
def test_placeholders(value, expected):
    assert render(value).decode() == expected


def test_data_cannot_change_the_structure():
    chance = random.Random(1)
    for _ in range(200):
        text = "".join(chance.choices(['"', "\\", "}", "{{data}}", ",", ":", "\n", "\x00", "\ud800", "é"], k=12))
        body = render({"a": "{{data.x}}", "b": ["<{{data.x}}>"]}, {"x": text})
        assert json.loads(body) == {"a": text, "b": [f"<{text}>"]}


def test_limits_and_mistakes():
    for value, problem in (("x" * 16_384, "16384 bytes"), ("{{data|slak}}", "'data|slak'"), ("{{a|text:0}}", "length")):
        with pytest.raises(Invalid, match=f"^template: .*{re.escape(problem)}"):
            json_fields.clean_template(value)
    with pytest.raises(Unbuildable, match="more than 6,291,456 bytes"):
        render(["{{data}}"] * 1400, {"a": "x" * 1_000_000})


def test_a_cut_splits_no_escape_and_no_character():
    assert [escaping.escape("a<b", "html", limit) for limit in (1, 5, 6)] == ["…", "a…", "a&lt;b"]
    assert [escaping.escape("🎉*🎉", "discord", limit) for limit in (4, 5, 6)] == ["🎉…", "🎉\\*…", "🎉\\*🎉"]


def preset(name, data):
    return json.loads(render(PRESETS[name].template, data, "_" * 100))


def test_the_presets_neutralise_mentions_and_markup():
    slack = preset("slack", MARKUP)["blocks"][1]["text"]
    assert slack["type"] == "plain_text"
    assert not re.search("[<>]|@everyone|@here", slack["text"])
    discord = preset("discord", MARKUP)
    assert discord["allowed_mentions"] == {"parse": []}
    assert not re.search(r"[<*`\[\\]|@everyone|@here", re.sub(r"\\.", "", discord["content"].partition("\n")[2]))
    teams = preset("teams", MARKUP)["attachments"][0]["content"]["body"][1]
    assert teams == {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": MARKUP}]}
    google = preset("google_chat", MARKUP)
    assert "<" not in json.dumps(google)
    assert "text" not in google


@pytest.mark.parametrize("character", ["a", "<", "*", "\x01", "語", "🎉"])
def test_the_presets_stay_within_each_services_limits(character):
    data = character * 50_000
    assert len(preset("slack", data)["blocks"][1]["text"]["text"].encode("utf-16-le")) <= 2 * 3000
    assert len(preset("discord", data)["content"].encode("utf-16-le")) <= 2 * 2000
    assert len(render(PRESETS["teams"].template, data, "_" * 100)) <= 28_000
    assert len(render(PRESETS["google_chat"].template, data, "_" * 100)) <= 32_000

import re

import pytest
from django.core.management import BaseCommand, get_commands, load_command_class

from relayproject import env, envfile
from tests.support.site import ROOT

PAGE = (ROOT / "docs/settings.md").read_text()
EXAMPLE = (ROOT / ".env.example").read_text()
COMMANDS = sorted(name for name in get_commands() if name.startswith("relay_"))


def options(command):
    return set(re.findall(r"--[\w-]+", command.create_parser("manage.py", "x").format_usage()))


def test_the_page_lists_every_setting_and_no_other():
    assert {"RELAY_ENV_FILE", *re.findall(r"^\| `([A-Z_]+)` \|", PAGE, re.MULTILINE)} == env.names


def test_the_page_lists_every_command_and_no_other():
    assert sorted(re.findall(r"^\| `(relay_\w+)", PAGE, re.MULTILINE)) == COMMANDS


@pytest.mark.parametrize("name", COMMANDS)
def test_the_page_lists_every_option(name):
    (row,) = re.findall(rf"^\| `{name}\b.*", PAGE, re.MULTILINE)
    assert set(re.findall(r"--[\w-]+", row)) == options(load_command_class("relay", name)) - options(BaseCommand())


def test_the_example_file_is_valid_with_every_line_switched_on(load, monkeypatch):
    monkeypatch.setattr("relayproject.databases.find_spec", lambda _: True)
    values = envfile.parse(re.sub(r"^#(?=[A-Z_]+=)", "", EXAMPLE, flags=re.MULTILINE), ".env.example")
    assert values.keys() <= env.names
    assert values["SECRET_KEY"] == ""
    assert load(**values | {"SECRET_KEY": "x"}).ALLOWED_HOSTS == ["relay.example.com"]

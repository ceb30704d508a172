from base64 import b64encode

import pytest
from django.core.exceptions import ImproperlyConfigured

from relayproject.envfile import parse

KEY = bytes(range(224, 256))
LARAVEL = f"base64:{b64encode(KEY).decode()}"


@pytest.fixture
def from_file(load, tmp_path):
    def from_file(content, **variables):
        (tmp_path / "env").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(RELAY_ENV_FILE=str(tmp_path / "env"), **variables)

    return from_file


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("NAME=value", "value"),
        ("  NAME \t= value  ", "value"),
        ("export NAME=value", "value"),
        ("name=value", "value"),
        ("NAME\u3000＝\u00a0value", "value"),
        ("NAME='value'", "value"),
        ('NAME = "two words"  # why', "two words"),
        ("NAME=“value”", "value"),
        ("NAME=value # why", "value"),
        ("NAME= # why", ""),
        ('NAME=""', ""),
        ("NAME=a#b", "a#b"),
        ("NAME=#b", "#b"),
        ("NAME='a #b'", "a #b"),
        ("NAME=$HOME${HOME}$$", "$HOME${HOME}$$"),
        ('NAME="$HOME \\$ \\" \\\\ \\n"', '$HOME $ " \\ \\n'),
        ("NAME='a\\\\b\"'", 'a\\\\b"'),
        ("NAME=it's", "it's"),
        ("NAME=a=b==", "a=b=="),
        ("NAME=a\u2028b", "a\u2028b"),
        ("NAME=first\n\n# NAME=third\nNAME=second", "second"),
    ],
    ids=ascii,
)
def test_lines_as_people_write_them(line, value):
    assert parse(line, ".env") == {"NAME": value}


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('SECRET_KEY="hunter2', "SECRET_KEY"),
        ("SECRET_KEY='hunter2' more", "SECRET_KEY"),
        ("SECRET_KEY: hunter2", "SECRET_KEY"),
        ("SECRET_KEY hunter2", "SECRET_KEY"),
        ("SECRET_KEY=hunter2\0", "SECRET_KEY"),
        ("hunter2:3306/relay", "NAME"),
    ],
    ids=ascii,
)
def test_a_line_that_cannot_be_read_is_named_but_not_quoted(line, named):
    with pytest.raises(ImproperlyConfigured, match=rf"^\.env, line 2: write {named}=value") as raised:
        parse(f"DEBUG=on\n{line}", ".env")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_files_from_any_editor(from_file, start, end):
    settings = from_file(start + end.join(["DEBUG=on", "# 本番", "ALLOWED_HOSTS='a.example'", ""]))
    assert (settings.DEBUG, settings.ALLOWED_HOSTS) == (True, ["a.example", ".localhost", "127.0.0.1", "[::1]"])


def test_the_environment_wins(from_file):
    assert from_file("DEBUG=on", DEBUG="off").DEBUG is False


@pytest.mark.parametrize(
    "line",
    [
        f"LARAVEL_APP_KEY={LARAVEL}",
        f'LARAVEL_APP_KEY = "{LARAVEL}" # from the host',
        f"APP_KEY={LARAVEL}",
        f"LARAVEL_APP_KEY=\nAPP_KEY={LARAVEL}",
        f"LARAVEL_APP_KEY=APP_KEY={LARAVEL}",
        f"LARAVEL_APP_KEY={LARAVEL}\nAPP_KEY=another",
    ],
)
def test_a_key_pasted_from_laravel(from_file, line):
    assert from_file(line).LARAVEL_APP_KEY == KEY


@pytest.mark.parametrize(
    "lines",
    [
        f'APP_PREVIOUS_KEYS="{LARAVEL}, {"o" * 32}"',
        f"LARAVEL_PREVIOUS_KEYS=APP_PREVIOUS_KEYS={LARAVEL},{'o' * 32},",
        f"LARAVEL_PREVIOUS_KEYS={LARAVEL}\nAPP_PREVIOUS_KEYS={'o' * 32}",
    ],
)
def test_previous_keys_pasted_from_laravel(from_file, lines):
    assert from_file(lines).LARAVEL_PREVIOUS_KEYS == [KEY, b"o" * 32]


def test_a_raw_laravel_key_with_signs_in_it(from_file):
    key = "$ome#raw@key%20with/signs?32=chr"
    assert key.encode() == from_file(f"LARAVEL_APP_KEY={key}").LARAVEL_APP_KEY


def test_a_file_that_cannot_be_read(load, from_file, tmp_path):
    with pytest.raises(ImproperlyConfigured, match="Save it as UTF-8"):
        from_file("DEBUG=on".encode("utf-16"))
    with pytest.raises(ImproperlyConfigured, match=r"No such file.*RELAY_ENV_FILE"):
        load(RELAY_ENV_FILE=str(tmp_path / "missing"))


def test_the_locale_does_not_change_a_value(manage):
    script = "from relayproject.settings import SECRET_KEY; print(SECRET_KEY.encode().hex())"
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = manage(program=("-c", script), dotenv="SECRET_KEY=合言葉".encode(), **ascii_only)
    assert bytes.fromhex(done.stdout).decode() == "合言葉"

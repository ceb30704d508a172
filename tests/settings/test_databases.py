from urllib.parse import quote

import pytest
from django.core.exceptions import ImproperlyConfigured
from hypothesis import given, settings
from hypothesis import strategies as st

from relayproject import databases, service_urls

PASSWORDS = [
    *(f"{sign}pa{sign}ss{sign}" for sign in "#$@%/?:+&=[]\\'!;"),
    "p#a$s@s%w/o?rd",
    "p@ss/wo?rd=1",
    "${HOME}",
    "100%de",
    "50%00",
    "%41%",
    "two words",
    "合言葉",
    "12345",
]


@pytest.fixture(autouse=True)
def driver(monkeypatch):
    """Reading a URL needs no more of the driver than its presence."""
    monkeypatch.setattr(databases, "find_spec", lambda _: True)


def account(database):
    return [database[part] for part in ("USER", "PASSWORD", "HOST", "PORT", "NAME")]


@pytest.mark.parametrize("password", PASSWORDS)
def test_a_password_works_pasted_as_it_is_or_escaped(load, tmp_path, password):
    (tmp_path / "env").write_text(
        f"DATABASE_URL=mysql://relay:{password}@db.example:3307/relay\n"
        f'HOST_DATABASE_URL="mysql://relay:{quote(password, safe="")}@db.example:3307/relay"\n'
    )
    for database in load(RELAY_ENV_FILE=str(tmp_path / "env")).DATABASES.values():
        assert account(database) == ["relay", password, "db.example", 3307, "relay"]


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.sampled_from("#$@%/?:+ a1F"), min_size=1))
def test_escaping_is_done_once(password):
    escaped = f"mysql://me:{quote(password, safe='')}@db.example/relay"
    assert service_urls.escape_password(escaped) == escaped


@pytest.mark.mysql
def test_such_a_password_logs_in(site, manage):
    password = "p#a$s@s%w/o?rd+"
    site.server.run(f"CREATE USER 'signs'@'127.0.0.1' IDENTIFIED BY '{password}'")
    site.server.run("GRANT SELECT ON relay.* TO 'signs'@'127.0.0.1'")
    dotenv = f"SECRET_KEY=x\r\nDATABASE_URL = {site.server.url('relay', f'signs:{password}')} \r\n"
    assert "[X] 0001_initial" in manage("showmigrations", dotenv=dotenv.encode()).stdout
    (line,) = manage("showmigrations", dotenv=dotenv.replace("rd+", "rd").encode()).stderr.splitlines()
    assert "DATABASE_URL cannot be reached: Access denied" in line
    assert "p#a" not in line


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (" 'MySQL://me@db.example/relay/' ", ["me", "", "db.example", "", "relay"]),
        ("mariadb://me@tenant:pw@[::1]:3307/relay", ["me@tenant", "pw", "::1", 3307, "relay"]),
    ],
)
def test_other_ways_to_write_a_url(load, url, expected):
    assert account(load(DATABASE_URL=url).DATABASES["default"]) == expected


def test_options_as_cloud_providers_write_them(load):
    url = "mysql://me:p?w@db.example/relay?ssl-mode=verify_ca&ssl-ca=/etc/ca.pem&connect_timeout=9"
    options = load(DATABASE_URL=url).DATABASES["default"]["OPTIONS"]
    limits = {"read_timeout": 30, "write_timeout": 30}
    assert options == {"ssl_mode": "VERIFY_CA", "ssl": {"ca": "/etc/ca.pem"}, "connect_timeout": 9} | limits


@pytest.mark.parametrize("password", ["pw", "p@ss?w=rd", "p?w&x#"])
@pytest.mark.parametrize(
    "command", ["SET @@time_zone='+09:00'", "SET @@session.sql_mode='ANSI', @a=1", "SET @me='ann@example.com#1'"]
)
def test_an_at_sign_in_an_option_does_not_end_the_password(load, password, command):
    for written in (command, quote(command)):
        url = f"mysql://me:{password}@db.example/relay?connect_timeout=9&init_command={written}"
        database = load(DATABASE_URL=url).DATABASES["default"]
        assert account(database) == ["me", password, "db.example", "", "relay"]
        assert database["OPTIONS"]["init_command"] == command


@pytest.mark.parametrize("written", ["+09:00", "%2B09:00", "'+09:00'", "%27%2B09%3A00%27", "＋０９：００"])
def test_a_time_zone_as_people_write_it(load, written):
    database = load(DATABASE_URL=f"mysql://db.example/relay?time_zone={written}").DATABASES["host"]
    assert database["SESSION_TIME_ZONE"] == "+09:00"


@pytest.mark.parametrize(
    "option",
    [
        "time_zone=9",
        "time_zone=UTC;DO 1",
        "sslmode=require",
        "charset=latin1",
        "sslca=/home/me@corp/ca.pem",
        "initcommand=SET @@x=1",
    ],
)
def test_a_wrong_option_is_refused(load, option):
    with pytest.raises(ImproperlyConfigured, match=r"DATABASE_URL has (a malformed time_zone|an unknown option)"):
        load(DATABASE_URL=f"mysql://me:pw@db.example/relay?{option}")


def test_each_database_falls_back_on_the_one_before(load):
    found = load(DATABASE_URL="mysql://db.example/own", HOST_DATABASE_URL="mysql://db.example/main").DATABASES
    assert [found[alias]["NAME"] for alias in ("default", "host", "callback")] == ["own", "main", "main"]


def test_a_host_on_mysql_needs_a_database_of_our_own(load):
    with pytest.raises(ImproperlyConfigured, match="DATABASE_URL is required"):
        load(HOST_DATABASE_URL="mysql://db.example/main")


def test_a_missing_driver_is_named(load, monkeypatch):
    monkeypatch.setattr(databases, "find_spec", lambda _: None)
    with pytest.raises(ImproperlyConfigured, match="Install the `mysql` extra"):
        load(DATABASE_URL="mysql://db.example/own")

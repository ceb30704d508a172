import re
from datetime import timedelta
from ipaddress import ip_network

import pytest
from django.core.exceptions import ImproperlyConfigured

import relay
from tests.support.waiting import unused_port


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("DEBUG", ' "True" ', True),
        ("DEBUG", "ｏｎ", True),
        ("DEBUG", "", False),
        ("SECRET_KEY", "$HOME#１", "$HOME#１"),
        ("ALLOWED_HOSTS", "A.example, 'b.example',", ["a.example", "b.example"]),
        ("ALLOWED_HOSTS", "https://a.example/, .b.example:8443, [::1], *", ["a.example", ".b.example", "[::1]", "*"]),
        ("HOST_TIME_ZONE", "asia/seoul", "Asia/Seoul"),
        ("RELAY_CHANNELS", "LME , Line", ["line", "lme"]),
        ("RELAY_CHANNELS", "", []),
        ("RELAY_ALLOWED_PORTS", "４４３，8443、9443", [443, 8443, 9443]),
        ("RELAY_ALLOWED_NETWORKS", "１０.1.0.0／16, fd00::1", [ip_network("10.1.0.0/16"), ip_network("fd00::1/128")]),
        ("RELAY_FLAG_PENDING", "NULL", None),
        ("RELAY_FLAG_PENDING", "０", 0),
        ("RELAY_FRIEND_INFO_ACTIONS", "1 = Set, 4=today", {1: "set", 4: "today"}),
    ],
)
def test_values_as_people_type_them(load, name, text, value):
    assert getattr(load(**{name: text}), name) == value


def test_seconds_may_have_a_fraction(load):
    assert timedelta(seconds=1.5) == load(RELAY_LME_TIMEOUT_SECONDS="１．５").RELAY_LME_TIMEOUT


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("SECRET_KEY", " "),
        ("DEBUG", "maybe"),
        ("HOST_TIME_ZONE", "JST+9"),
        ("HOST_TIME_ZONE", "Asia"),
        ("HOST_TIME_ZONE", "/Asia/Tokyo"),
        ("RELAY_CHANNELS", "line,tags"),
        ("RELAY_ALLOWED_PORTS", "443 8443"),
        ("RELAY_ALLOWED_PORTS", "70000"),
        ("RELAY_ALLOWED_PORTS", ","),
        ("ALLOWED_HOSTS", "a.example b.example"),
        ("RELAY_ALERT_EMAILS", "a@example.com;b@example.com"),
        ("RELAY_ALERT_EMAILS", "a@example..com"),
        ("DATABASE_URL", f"sqlite:///{__file__}"),
        ("RELAY_ALLOWED_NETWORKS", "10.1.2.3/16"),
        ("RELAY_CA_BUNDLE", "/no/such/file"),
        ("RELAY_CA_BUNDLE", __file__),
        ("RELAY_LME_TIMEOUT_SECONDS", "15s"),
        ("RELAY_LME_TIMEOUT_SECONDS", "nan"),
        ("RELAY_LME_RETRY_SECONDS", "-1"),
        ("RELAY_LME_SIGNED_CONTENT", "two\nlines"),
        ("RELAY_FLAG_COLUMN", "status`sync"),
        ("RELAY_FRIEND_INFO_ACTIONS", "1=set,1=clear"),
        ("RELAY_FRIEND_INFO_ACTIONS", "1=erase"),
        ("LARAVEL_APP_KEY", "base64:hunter2"),
        ("LARAVEL_APP_KEY", "hunter2"),
        ("LARAVEL_PREVIOUS_KEYS", "hunter2"),
        ("DATABASE_URL", "postgres://me:hunter2@db.example/relay"),
        ("DATABASE_URL", "me:hunter2@db.example/relay"),
        ("DATABASE_URL", "mysql://me:hunter2@db.example"),
        ("DATABASE_URL", "mysql://me:hunter2/relay"),
        ("DATABASE_URL", "sqlite:///relay.sqlite3?ssl_mode=required"),
        ("DATABASE_URL", "mysql://db.example/relay?hunter2=1"),
        ("DATABASE_URL", "mysql://db.example/relay?charset=utf8"),
        ("DATABASE_URL", "sqlite://hunter2/relay.sqlite3"),
        ("DATABASE_URL", "sqlite:///no/such/folder/relay.sqlite3"),
        ("HOST_DATABASE_URL", "mysql://me:hunter2@db.example:port/main"),
        ("CALLBACK_DATABASE_URL", "mysql://me:hunter2@db.example/main?ssl-mode=yes"),
        ("EMAIL_URL", "mail://me:hunter2@mail.example"),
        ("RELAY_METRICS_TOKEN", "hunter2 hunter2"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_bad_value_gets_one_line_with_its_name_and_a_remedy_but_no_secret(load, name, text):
    with pytest.raises(ImproperlyConfigured) as raised:
        load(**{name: text})
    assert re.fullmatch(rf"{name} .+\. (Set|List|Use|Create|Install) .+\.", str(raised.value))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("command", ["relay_worker", "migrate", "runserver"])
def test_a_command_stops_with_that_line_alone(manage, command):
    done = manage(command, dotenv=b"SECRET_KEY=x\nDEBUG=maybe")
    assert (done.returncode, done.stdout, done.stderr) == (
        1,
        "",
        "error: DEBUG cannot be 'maybe'. Set it to on or off.\n",
    )


def test_gunicorn_stops_with_that_line_too(manage):
    done = manage(f"--bind=127.0.0.1:{unused_port()}", "relayproject.wsgi", program=("-m", "gunicorn"), dotenv=b"")
    assert done.returncode
    assert "error: SECRET_KEY is required" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("arguments", [(), ("relay_worker", "--help")])
def test_help_needs_no_settings(manage, arguments):
    done = manage(*arguments, dotenv=b"")
    assert (done.returncode, "relay_worker" in done.stdout) == (0, True)


def test_a_misspelt_setting_is_pointed_out(manage):
    done = manage("version", RELAY_CHANNEL="line", RELAY_SERVICE_HOST="set by Kubernetes")
    assert done.stderr == "warning: RELAY_CHANNEL is not a setting, and is ignored. Did you mean RELAY_CHANNELS?\n"


def test_a_command_before_migrate_names_the_remedy(manage, tmp_path):
    done = manage("relay_platform_key", DATABASE_URL=f"sqlite:///{tmp_path}/new.sqlite3")
    assert done.stderr.startswith("error: no such table: relay_api_key. Run `manage.py migrate`")


def test_with_debug_the_admin_can_be_tried_on_this_machine(load):
    assert "127.0.0.1" in load(DEBUG="on", ALLOWED_HOSTS="relay.example.com").ALLOWED_HOSTS


def test_the_version_is_the_relays(manage):
    assert manage("--version", dotenv=b"").stdout == f"webhook-relay {relay.__version__}\n"

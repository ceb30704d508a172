"""Servers as others have configured them. Each setting either works, or is refused with its name and the fix."""

import re
from contextlib import ExitStack, closing

import pytest
import trustme
from django.core.management import call_command
from django.core.management.commands import migrate as djangos_migrate
from django.db import OperationalError, connection, connections
from django.db.backends.mysql.schema import DatabaseSchemaEditor as StockSchemaEditor
from django.db.migrations.recorder import MigrationRecorder
from django.db.utils import load_backend

from relay.delivery import clock
from relay.delivery.models import Worker
from relay.lme.models import ErrorRow
from relayproject import databases
from tests.support.host import CALLBACKS, DELIVERED, FAILED, SKIPPED, TAGS, ago
from tests.support.tcp_proxy import TcpProxy
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.e2e, pytest.mark.mysql]


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        stack.callback(connections.close_all)
        yield stack


@pytest.fixture
def empty_database(site, db, cleanup):
    site.server.run("CREATE DATABASE fresh")
    cleanup.callback(site.server.run, "DROP DATABASE fresh")
    return site.server.url("fresh")


def only_line(result):
    assert result.returncode == 1, result.stdout
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr.strip()


@pytest.mark.own_database
def test_a_migration_that_died_without_a_primary_key_finishes(site, empty_database, relay, cleanup, monkeypatch):
    variable = "innodb_force_primary_key" if site.server.is_mariadb else "sql_require_primary_key"
    cleanup.enter_context(site.server.set_globally(variable, 1))
    with monkeypatch.context() as as_released, closing(connection):
        connection.close()
        as_released.setitem(connection.settings_dict, "NAME", "fresh")
        as_released.setattr(connection, "SchemaEditorClass", StockSchemaEditor)
        with pytest.raises(OperationalError, match="primary key"):
            call_command(djangos_migrate.Command(), "django_q", verbosity=0)
    relay.env["DATABASE_URL"] = empty_database
    result = relay.run("migrate")
    assert result.returncode == 0, result.stderr
    table = "SHOW CREATE TABLE {}.django_q_task"
    assert site.server.run(table.format("fresh")) == site.server.run(table.format("relay"))
    assert "PRIMARY KEY (`id`)" in site.server.run(table.format("fresh"))[0][1]


@pytest.mark.own_database
def test_a_latin1_database_is_refused_before_any_table_is_made(site, empty_database, relay):
    site.server.run("ALTER DATABASE fresh CHARACTER SET latin1")
    relay.env["DATABASE_URL"] = empty_database
    line = only_line(relay.run("migrate"))
    assert "DATABASE_URL has the character set latin1" in line
    assert line.removeprefix("error: ") in relay.run("relay_check").stdout
    assert site.server.run("SHOW TABLES FROM fresh") == []
    site.server.run(re.search("ALTER .*;", line)[0])
    assert relay.run("migrate", "contenttypes").returncode == 0


def test_a_binary_log_of_statements_is_refused(site, host, receiver, relay, cleanup):
    host.add_bot(1, lme=receiver.url())
    host.add_tags(1)
    server = site.host_server
    if server.run("SELECT @@log_bin") == [(0,)]:
        cleanup.enter_context(server.restarted_with("--log-bin=binlog", "--server-id=1"))
    refusal = r"DATABASE_URL has binlog_format=STATEMENT.* Set binlog_format to ROW or MIXED"
    with server.set_globally("binlog_format", "STATEMENT"):
        check = relay.run("relay_check")
        assert check.returncode == 1
        assert re.search(f"HOST_{refusal}", check.stdout)
        relay.drain(expect=1)
        assert re.search(refusal, relay.log.splitlines()[-1])
    assert receiver.requests == []
    with server.set_globally("binlog_format", "MIXED"):
        relay.drain()
    assert server.run(f"SELECT status_sync FROM main.{TAGS}") == [(DELIVERED,)]


def test_guards_against_mistakes_at_a_prompt_do_not_stop_the_worker(site, host, receiver, relay):
    host.add_bot(1, line=receiver.url("/line"), lme=receiver.url("/lme"))
    receiver.answers["/line"] = 500
    host.add_callbacks(1)
    host.add_tags(1, [7, 8, 9])
    with ExitStack() as variables:
        for server in {site.server, site.host_server}:
            for name in ("sql_safe_updates", "sql_select_limit", "max_join_size"):
                variables.enter_context(server.set_globally(name, 1))
        relay.drain()
    assert "trying again" not in relay.log
    assert (host.flags(), host.flags(TAGS), len(host.errors())) == ([FAILED], [DELIVERED] * 3, 1)


def test_a_server_with_sql_auto_is_null(site, db):
    own = connections["default"].copy()
    with site.server.set_globally("sql_auto_is_null", 1), closing(own), own.cursor() as cursor:
        cursor.execute("SELECT @@sql_auto_is_null")
        assert cursor.fetchall() == ((0,),)


def test_an_init_command_of_several_statements(db):
    with closing(connections["default"].copy()) as own:
        own.settings_dict["OPTIONS"]["init_command"] = "SET @a = 1; SET @b = 2"
        with own.cursor() as cursor:
            cursor.execute("SELECT @a, @b")
            assert cursor.fetchall() == ((1, 2),)


def test_a_host_that_sets_its_connections_time_zone(site, host, receiver, relay):
    host.add_bot(1, line=receiver.url("/line"))
    receiver.answers["/line"] = 500
    host.sql("ALTER TABLE webhook_relay_error MODIFY occurred_at TIMESTAMP NULL")
    insert = f"INSERT INTO callback.{CALLBACKS} (bot_id, request, status, created_at) VALUES (1, '{{}}', 2, '%s')"
    site.host_server.run("SET time_zone = '+09:00'", insert % ago(hours=2), insert % ago())

    line = only_line(relay.run("relay_baseline", "--skip-before", "1h"))
    assert "give CALLBACK_DATABASE_URL the same, as in ?time_zone=+09:00. Nothing was skipped" in line
    assert host.flags() == [None, None]

    for setting in ("HOST_DATABASE_URL", "CALLBACK_DATABASE_URL"):
        relay.env[setting] = f"{site.env[setting]}?time_zone=+09:00"
    assert relay.run("relay_baseline", "--skip-before", "1h").returncode == 0
    relay.drain()
    assert host.flags() == [SKIPPED, FAILED]
    ((occurred_at,),) = host.sql(f"SELECT UNIX_TIMESTAMP(occurred_at) FROM {ErrorRow._meta.db_table}")
    assert occurred_at == pytest.approx(clock.now().timestamp(), abs=120)


def test_setting_the_time_zone_later_sends_no_row_again(site, host, receiver, relay):
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1, ["{}"] * 2, created_at=ago(hours=9))
    relay.env["RELAY_CALLBACK_FLAG_COLUMN"] = "none"
    relay.drain()
    relay.env["CALLBACK_DATABASE_URL"] = f"{site.env['CALLBACK_DATABASE_URL']}?time_zone=+09:00"
    relay.drain()
    assert len(receiver.requests) == 2


def cipher_of(monkeypatch, url):
    """Connects as the relay does. Returns the TLS cipher, which is empty for plain text."""
    monkeypatch.setenv("HOST_DATABASE_URL", url)
    configured = connections.configure_settings(databases.configure(None, "UTC"))["host"]
    with closing(load_backend(configured["ENGINE"]).DatabaseWrapper(configured, "host")) as trial:
        cursor = trial.cursor()
        cursor.execute("SHOW SESSION STATUS LIKE 'Ssl_cipher'")
        return cursor.fetchone()[1]


def test_a_time_zone_that_the_server_does_not_know(site, monkeypatch):
    with pytest.raises(OperationalError, match="HOST_DATABASE_URL has time_zone=Mars/Base"):
        cipher_of(monkeypatch, f"{site.host_server.url('main')}?time_zone=Mars/Base")


def test_a_server_without_tls(site, db, relay, cleanup, monkeypatch):
    server, url = site.host_server, f"{site.host_server.url('main')}?ssl_mode="
    if not server.is_mariadb:
        cleanup.enter_context(server.restarted_with("--tls-version="))
    assert [cipher_of(monkeypatch, url + mode) for mode in ("DISABLED", "PREFERRED")] == ["", ""]
    for mode in ("REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"):
        with pytest.raises(OperationalError, match=r"HOST_DATABASE_URL.*(ssl_mode|SSL)"):
            cipher_of(monkeypatch, url + mode)
    relay.env["HOST_DATABASE_URL"] = f"{url}required"
    relay.drain(expect=1)
    assert "HOST_DATABASE_URL has ssl_mode=REQUIRED, but the connection is not encrypted" in relay.log


@pytest.mark.own_database
def test_a_server_with_tls(site, db, cleanup, monkeypatch, tmp_path):
    """It uses the relay's own server, since conda-forge's MySQL 5.7 has only versions of TLS that clients refuse."""
    server, url = site.server, f"{site.server.url('relay')}?ssl_mode="
    certificate, other_authority = tmp_path / "server.pem", tmp_path / "other.pem"
    site.authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    trustme.CA().cert_pem.write_to_path(other_authority)
    cleanup.enter_context(server.restarted_with(f"--ssl-cert={certificate}", f"--ssl-key={certificate}"))
    assert not cipher_of(monkeypatch, f"{url}DISABLED&ssl_ca={site.ca_file}")
    for mode in ("PREFERRED", "REQUIRED", f"VERIFY_CA&ssl_ca={site.ca_file}", f"VERIFY_IDENTITY&ssl_ca={site.ca_file}"):
        assert cipher_of(monkeypatch, url + mode), mode
    for mode in ("VERIFY_CA", f"VERIFY_CA&ssl_ca={other_authority}", f"VERIFY_IDENTITY&ssl_ca={other_authority}"):
        with pytest.raises(OperationalError, match="HOST_DATABASE_URL cannot be reached: TLS/SSL error"):
            cipher_of(monkeypatch, url + mode)


@pytest.mark.own_database
def test_a_proxy_that_drops_wait_timeout_is_warned_of(site, host, relay, cleanup):
    statement = b"SET SESSION wait_timeout = 10"
    proxy = TcpProxy(site.server.port, rewrite=lambda data: data.replace(statement, b"DO 0".ljust(len(statement))))
    cleanup.callback(proxy.close)
    relay.env["DATABASE_URL"] = f"mysql://root@127.0.0.1:{proxy.port}/relay?ssl_mode=DISABLED"
    warning = "The database in DATABASE_URL kept wait_timeout at 28800 s"
    check = relay.run("relay_check")
    assert (check.returncode, check.stdout.count(warning)) == (0, 1)
    relay.drain()
    assert relay.log.count(warning) == 1


@pytest.mark.own_database
def test_a_worker_stops_when_a_newer_release_migrates(host, receiver, relay):
    worker = relay.start()
    wait_until(Worker.objects.exists)
    MigrationRecorder(connection).record_applied("delivery", "0999_from_a_later_release")
    assert worker.wait(30) == 1
    last_line = relay.log.splitlines()[-1]
    assert "newer than this release: it has the unknown migration delivery.0999_from_a_later_release" in last_line
    assert not Worker.objects.exists()
    assert only_line(relay.run("relay_worker")) == last_line

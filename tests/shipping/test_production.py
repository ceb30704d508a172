"""Follows docs/deploying.md with the wheel and the files in deploy/, changing only names, paths and ports."""

import json
import re
import shlex
import ssl
import subprocess
from contextlib import closing
from http.client import HTTPSConnection
from urllib.parse import quote

import pytest
import requests
from standardwebhooks import Webhook

from relay.endpoints.api.event_schemas import MAX_BATCH_BYTES
from tests.shipping.tools import program
from tests.support.host import DELIVERED, FAILED, TAGS
from tests.support.site import ROOT, SECRET
from tests.support.waiting import unused_port, wait_until

PASSWORD = "p#a$s@s"


def edited(name, *changes):
    text = (ROOT / name).read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, str(new))
    return text


@pytest.fixture
def settings_file(site, receiver, tmp_path):
    names = ("'relay", "'shipped"), ("'%'", "'127.0.0.1'"), (" lme.", " main."), (" lme_callback.", " callback.")
    own = (" relay.*", " shipped.*"), ("EXISTS relay ", "EXISTS shipped ")
    script = edited("deploy/accounts.sql", ("CHANGE-ME", PASSWORD), *names, *own)
    for statement in re.sub("--.*", "", script).split(";")[:-1]:
        (site.host_server if "shipped_host" in statement else site.server).run(statement)
    text = edited(
        ".env.example",
        ("//relay", "//shipped"),
        ("CHANGE-ME", PASSWORD),
        ("3306/relay", f"{site.server.port}/shipped"),
        ("3306/lme_callback", f"{site.host_server.port}/callback"),
        ("3306/lme", f"{site.host_server.port}/main"),
        ("ALLOWED_HOSTS=relay.example.com", "ALLOWED_HOSTS=127.0.0.1"),
    )
    more = {
        name: site.env[name] for name in ("SECRET_KEY", "LARAVEL_APP_KEY", "RELAY_ALLOWED_NETWORKS", "RELAY_CA_BUNDLE")
    }
    more |= {"RELAY_ALLOWED_PORTS": receiver.port, "RELAY_METRICS_TOKEN": "token", "RELAY_LME_RETRY_SECONDS": 0}
    (tmp_path / "env").write_text(text + "".join(f"{name}={value}\n" for name, value in more.items()))
    return str(tmp_path / "env")


@pytest.fixture
def start(installation, settings_file, tmp_path):
    def start(*command):
        env = installation.env | {"RELAY_ENV_FILE": settings_file}
        with (tmp_path / "log").open("ab") as log:
            processes.append(subprocess.Popen(command, cwd=tmp_path, env=env, stdout=log, stderr=log))
        return processes[-1]

    processes = []
    (tmp_path / "log").touch()
    yield start
    for process in processes:
        process.terminate()
    for process in processes:
        process.wait(60)
    print((tmp_path / "log").read_text())


def unit_command(name, installation, web_port):
    text = edited(f"deploy/systemd/webhook-relay-{name}.service", ("/opt/webhook-relay/bin", installation.bin))
    return shlex.split(re.search("^ExecStart=(.*)", text, re.MULTILINE)[1].replace(":8000", f":{web_port}"))


def nginx_options(folder, authority, web_port, port):
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
    site = edited(
        "deploy/nginx.conf",
        (":8000", f":{web_port}"),
        ("listen 80", f"listen 127.0.0.1:{unused_port()}"),
        ("listen 443", f"listen 127.0.0.1:{port}"),
        *((f"/etc/webhook-relay/tls/{name}.pem", folder / "tls.pem") for name in ("fullchain", "privkey")),
    )
    paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = "daemon off; master_process off; pid nginx.pid; events {}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {paths}\n{site} }}")
    return "-p", folder, "-c", "nginx.conf", "-e", folder / "nginx.log"


@pytest.mark.mysql
def test_two_workers_the_cluster_and_gunicorn_behind_nginx(
    site, host, receiver, installation, settings_file, start, tmp_path
):
    def manage(*arguments):
        secrets = {"RELAY_ENV_FILE": settings_file, "DJANGO_SUPERUSER_PASSWORD": PASSWORD}
        return installation.run("webhook-relay", *arguments, **secrets)

    def metrics():
        try:
            return browser.get(f"{origin}/metrics", headers={"Authorization": "Bearer token"}).text.splitlines()
        except requests.ConnectionError:
            return []

    def api(path, key, content):
        return browser.post(f"{origin}{path}", json=content, headers={"Authorization": f"Bearer {key}"})

    nginx, web_port, port = program("nginx"), unused_port(), unused_port()
    origin, browser = f"https://127.0.0.1:{port}", requests.Session()
    browser.trust_env, browser.verify = False, str(site.ca_file)
    installation.install("[mysql]")
    manage("migrate")
    manage("relay_check")
    manage("check", "--deploy", "--fail-level=WARNING")
    manage("createsuperuser", "--no-input", "--username=operator", "--email=")
    services = [start(*unit_command(name, installation, web_port)) for name in ("web", "worker@", "worker@", "cluster")]
    start(nginx, *nginx_options(tmp_path, site.authority, web_port, port))
    wait_until(lambda: {"relay_workers_alive 2.0", "relay_cluster_up 1.0"} <= set(metrics()), 120, every=0.5)

    login = browser.get(f"{origin}/admin/")
    form = {"username": "operator", "password": PASSWORD, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    overview = browser.post(login.url, form, headers={"Origin": origin})
    assert (overview.status_code, overview.url) == (200, f"{origin}/admin/")
    assert all(cookie.secure for cookie in browser.cookies)
    static = set(re.findall(r'"(/static/[^"]+)"', overview.text))
    assert any(path.startswith("/static/console/") for path in static)
    assert {browser.get(origin + path).status_code for path in static} == {200}

    manage("relay_event_types", "order.paid")
    account, platform = json.loads(manage("relay_account", "Shop")), json.loads(manage("relay_platform_key"))
    secret = api("/v1/webhooks", account["api_key"], {"url": receiver.url("/shop")}).json()["secret"]
    event = {"account_id": account["account_id"], "type": "order.paid", "data": {"note": "東京 🎉"}}
    assert api("/v1/events", platform["api_key"], event).status_code == 202
    (request,) = wait_until(lambda: receiver.to("/shop"))
    assert Webhook(secret).verify(request.body, dict(request.headers))["data"] == event["data"]

    manager = {"Authorization": f"Bearer {json.loads(manage('relay_platform_key', '--manage'))['api_key']}"}
    for own_id in ("gid://shop/Order/7", "gid://shop/Order/7/", "gid://shop/content"):
        sent = api("/v1/events", platform["api_key"], event | {"event_id": own_id}).json()
        path = f"/api/v1/app/app_{account['account_id']}/msg/{quote(own_id, safe='')}"
        assert browser.get(origin + path, headers=manager).json()["id"] == sent["id"]

    # nginx allows only 127.0.0.1 into the admin, so another loopback address stands for the public.
    for path, status in {"/portal/": 200, "/static/portal/portal.js": 200, "/api/v1/app": 401, "/admin/": 403}.items():
        context = ssl.create_default_context(cafile=site.ca_file)
        with closing(HTTPSConnection("127.0.0.1", port, source_address=("127.0.0.2", 0), context=context)) as public:
            public.request("GET", path)
            assert public.getresponse().status == status

    receiver.answers["/broken"] = 404
    host.add_bot(1, line=receiver.url("/broken"), lme=receiver.url("/tags"))
    host.add_callbacks(1)
    host.add_tags(1)
    wait_until(lambda: (host.flags(), host.flags(TAGS)) == ([FAILED], [DELIVERED]))
    assert receiver.to("/tags")[0].is_signed_with(SECRET)
    assert host.errors() == [(1, 1, 1, "message", "NOT_FOUND", 404)]

    browser.close()
    for service in services:
        service.terminate()
    assert [service.wait(60) for service in services] == [0, 0, 0, 0]
    complaints = re.findall("(?:Traceback|ERROR|WARNING).*", (tmp_path / "log").read_text())
    assert complaints == ["WARNING Unauthorized: /api/v1/app"]


def test_nginx_lets_the_largest_batch_through():
    limits = re.findall(r"client_max_body_size (\d+)m;", (ROOT / "deploy/nginx.conf").read_text())
    assert min(map(int, limits)) * 1024 * 1024 > MAX_BATCH_BYTES

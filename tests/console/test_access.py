import re

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group, Permission, User
from django.test import Client

from relay.console.frame.pages import Pages
from relayproject.proxies import client_address
from tests.console.browsing import (
    BOTS,
    DELIVERIES,
    ERRORS,
    HISTORY,
    OVERVIEW,
    PAUSES,
    REPLAYS,
    Page,
    address_of,
    log_in,
    words,
)
from tests.operations.history import run

LISTS = [DELIVERIES, ERRORS, BOTS, PAUSES, REPLAYS, HISTORY]
ACTIONS = [
    pages.url(action.name)
    for pages in admin.site._registry.values()
    if isinstance(pages, Pages)
    for action in pages.action_classes
    if ".view_" not in action.permission
]


def test_a_viewer_sees_every_list_and_can_do_nothing(db):
    viewer = log_in("Viewer")
    assert [viewer.get(path).status_code for path in LISTS] == [200] * len(LISTS)
    assert {viewer.post(path).status_code for path in ACTIONS} == {403}
    assert {viewer.get(path).status_code for path in (f"{ERRORS}export/", f"{REPLAYS}new/", "/admin/auth/user/")} == {
        403
    }
    assert "formaction" not in viewer.get(OVERVIEW).text


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        (f"{REPLAYS}new/", "delivery.replay_delivery</code>. These groups have it: Operator, Support."),
        ("/admin/auth/user/", "auth.view_user</code>.</p>"),
        ("/admin/endpoints/account/add/", "endpoints.add_account</code>"),
    ],
)
def test_a_refusal_names_the_missing_permission(db, path, advice):
    response = log_in("Viewer").get(path)
    assert (response.status_code, advice in response.text) == (403, True)


def test_staff_in_no_group_and_strangers_see_nothing(db, client):
    staff = log_in()
    assert "Waiting" not in words(staff.get(OVERVIEW))
    assert {staff.get(path + end).status_code for path in LISTS for end in ("", "1/change/")} == {403}
    for path in (OVERVIEW, *LISTS, *ACTIONS):
        assert client.get(path)["Location"].startswith("/admin/login/")


def test_migrating_again_restores_a_group_and_keeps_additions(db):
    Group.objects.get(name="Viewer").delete()
    operators = Group.objects.get(name="Operator")
    operators.permissions.add(Permission.objects.get(codename="view_body"))
    run("migrate")
    assert Group.objects.get(name="Viewer").permissions.filter(codename="view_delivery").exists()
    assert operators.permissions.filter(codename="view_body").exists()


def test_the_task_queue_has_no_pages(admin_client):
    assert admin_client.get("/admin/django_q/schedule/add/").status_code == 404


def test_logins_are_throttled_by_the_address_behind_the_proxy(db, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    User.objects.create_superuser("ann", password="right")

    def attempt(password, forwarded):
        fields = {"username": "ann", "password": password}
        return Client().post("/admin/login/", fields, headers={"X-Forwarded-For": forwarded}).status_code

    assert [attempt("wrong", f"10.0.0.{n}, 203.0.113.5") for n in range(5)] == [200, 200, 200, 200, 429]
    assert attempt("right", "203.0.113.5") == 429
    assert attempt("right", "203.0.113.6") == 302


@pytest.mark.parametrize(
    ("proxies", "forwarded", "expected"),
    [
        (0, "203.0.113.5", "127.0.0.1"),
        (1, "", "127.0.0.1"),
        (1, "unknown", "127.0.0.1"),
        (1, "198.51.100.1, 2001:DB8::1", "2001:db8::1"),
        (2, "198.51.100.1, 203.0.113.5, 10.0.0.1", "203.0.113.5"),
    ],
)
def test_client_address(rf, settings, proxies, forwarded, expected):
    settings.RELAY_PROXY_COUNT = proxies
    assert client_address(rf.get("/", headers={"X-Forwarded-For": forwarded})) == expected


def test_behind_a_proxy_that_ends_tls(db, client, settings):
    settings.SECURE_SSL_REDIRECT = True
    assert client.get("/admin/login/")["Location"] == "https://testserver/admin/login/"
    secure = {"X-Forwarded-Proto": "https"}
    page = client.get("/admin/login/", headers=secure)
    assert page.cookies["csrftoken"]["secure"]
    assert "max-age" in page["Strict-Transport-Security"]
    assert client.get("/", headers=secure)["Location"] == OVERVIEW
    for path in ("/static/admin/css/base.css", "/static/console/console.css"):
        assert b"--" in client.get(path, headers=secure).getvalue()


def test_the_deployment_checks_are_clean(relay):
    relay.env["ALLOWED_HOSTS"] = "relay.example.com"
    assert "no issues (0 silenced)" in relay.run("check", "--deploy").stdout
    relay.env |= {"RELAY_ALERT_EMAILS": "ops@example.com", "RELAY_ALLOWED_NETWORKS": "0.0.0.0/0"}
    warnings = relay.run("check", "--deploy").stderr
    assert all(name in warnings for name in ("relay.W001", "relay.W002"))


def test_every_page_in_the_menu_opens_after_a_failed_and_a_good_login(db, client):
    User.objects.create_superuser("root", password="right")
    for password in ("wrong", "right"):
        client.post("/admin/login/", {"username": "root", "password": password})
    pages = set(re.findall(r'href="(/admin/[\w/]+/)"', client.get("/admin/").text))
    assert "/admin/axes/accesslog/" in pages
    assert {page: client.get(page).status_code for page in pages} == dict.fromkeys(pages, 200)


def test_a_locked_login_says_for_how_long_and_how_to_lift_it(db, client, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    User.objects.create_superuser("ann", password="right")
    for _ in range(5):
        locked = client.post("/admin/login/", {"username": "ann", "password": "wrong"})
    assert "locked for 15 minutes" in locked.text
    run(*re.search(r"<code>manage.py (.*?)<", locked.text)[1].split())
    assert client.post("/admin/login/", {"username": "ann", "password": "right"}).status_code == 302


def test_an_expired_csrf_token_leads_back_to_the_page(operator):
    strict = Client(enforce_csrf_checks=True)
    strict.cookies.update(operator.cookies)
    page = Page(strict.get(PAUSES))
    del strict.cookies["csrftoken"]
    response = page.press(page.buttons[0]).send(strict)
    assert address_of(response) == PAUSES
    assert all(text in words(response) for text in ("Nothing was done", "Nothing is paused"))

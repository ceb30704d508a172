"""The pages for users, groups and logins keep the same rules as the others."""

import pytest
from axes.models import AccessAttempt
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group, Permission, User
from django.test import Client

from tests.console.browsing import HISTORY, PAUSES, agree, form_on, listed, log_in, words

USERS, GROUPS, ATTEMPTS = "/admin/auth/user/", "/admin/auth/group/", "/admin/axes/accessattempt/"
PASSWORDS = {"password1": "a long phrase", "password2": "a long phrase"}


@pytest.fixture(autouse=True)
def quick_passwords(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def bob(db):
    user = User.objects.create(username="bob", is_staff=True)
    user.groups.add(group("Viewer"))
    return user


def group(name):
    return Group.objects.get(name=name)


def can_log_in(name, password):
    return Client().post("/admin/login/", {"username": name, "password": password}).status_code == 302


def test_a_user_is_added_once_and_can_log_in(db, admin_client):
    form = form_on(admin_client.get(f"{USERS}add/"))
    for _ in range(2):
        page = form.send(admin_client, username="bob", groups=group("Viewer").pk, **PASSWORDS)
    assert "The form was sent twice" in words(page)
    assert LogEntry.objects.get().change_message == "Added. Username: “bob”. Staff status: “True”. Groups: Viewer."
    assert can_log_in("bob", "a long phrase")


def test_a_password_is_changed_once(admin_client, bob):
    form = form_on(admin_client.get(f"{USERS}{bob.pk}/password/"))
    for _ in range(2):
        form.send(admin_client, **PASSWORDS)
    assert "phrase" not in LogEntry.objects.get().change_message
    assert can_log_in("bob", "a long phrase")


def test_a_stale_form_does_not_give_back_what_was_taken_away(admin_client, bob):
    form = form_on(admin_client.get(f"{USERS}{bob.pk}/change/"))
    bob.groups.clear()
    User.objects.filter(pk=bob.pk).update(is_active=False)
    form.send(admin_client, email="bob@example.com")
    bob.refresh_from_db()
    assert (bob.email, bob.is_active, bob.groups.count()) == ("bob@example.com", False, 0)


def test_groups_that_both_sides_changed_are_named(admin_client, bob):
    form = form_on(admin_client.get(f"{USERS}{bob.pk}/change/"))
    bob.groups.set([group("Support")])
    assert "Someone else changed this to “Support”" in words(form.send(admin_client, groups=group("Operator").pk))
    assert bob.groups.get() == group("Support")


def test_history_names_groups_and_permissions_only_to_those_who_may_view_users(admin_client, bob):
    bodies = Permission.objects.get(codename="view_body")
    form = form_on(admin_client.get(f"{USERS}{bob.pk}/change/"))
    form.send(admin_client, groups=group("Operator").pk, user_permissions=bodies.pk)
    line = "Groups: added Operator; removed Viewer. User permissions: added delivery.view_body."
    assert line in words(admin_client.get(HISTORY))
    assert "bob" not in words(log_in("Viewer").get(HISTORY))


def test_neither_you_nor_a_user_in_history_can_be_deleted(admin_client, admin_user):
    log_in("Operator").post(f"{PAUSES}pause/", {"destination": "everything"})
    for user, reason in ((admin_user, "logged in as"), (LogEntry.objects.get().user, "History would lose")):
        assert reason in words(admin_client.get(f"{USERS}{user.pk}/delete/", follow=True))


def test_deleting_a_group_counts_its_users(admin_client, bob):
    question = admin_client.get(f"{GROUPS}{group('Viewer').pk}/delete/")
    assert "Users who lose a group's permissions: 1" in words(question)
    assert listed(admin_client.get(USERS, {"groups__id__exact": group("Viewer").pk})) == [bob.pk]


def test_a_name_of_invisible_characters_is_refused(db, admin_client):
    for address, fields in ((USERS, {"username": "\u3164", **PASSWORDS}), (GROUPS, {"name": "\u200b"})):
        assert "only invisible" in words(form_on(admin_client.get(f"{address}add/")).send(admin_client, **fields))


def test_deleting_the_attempts_of_an_address_lifts_its_lock(db, admin_client):
    User.objects.create_superuser("ann", password="right")
    assert not any(can_log_in("ann", password) for password in ["wrong"] * 5 + ["right"])
    ids = listed(admin_client.get(ATTEMPTS, {"q": " 127.0.0.1 "}))
    agree(admin_client, admin_client.post(f"{ATTEMPTS}delete_selected/", {"ids": ids}))
    assert not AccessAttempt.objects.exists()
    assert can_log_in("ann", "right")


def test_one_who_may_only_view_users_sees_no_form_and_no_password_hash(bob):
    bob.set_password("a long phrase")
    bob.save()
    reader = log_in(None, "view_user", "view_group")
    for address in (f"{USERS}{bob.pk}/change/", f"{GROUPS}{group('Viewer').pk}/change/"):
        page = reader.get(address)
        assert "Viewer" in words(page)
        assert bob.password[-20:] not in page.text
        assert 'name="_save"' not in page.text
    assert reader.get(f"{USERS}{bob.pk}/password/").status_code == 403


@pytest.mark.parametrize("flag", ["is_superuser", "is_staff", "is_active"])
def test_the_only_superuser_stays_one(db, admin_client, admin_user, flag):
    form = form_on(admin_client.get(f"{USERS}{admin_user.pk}/change/"))
    del form.fields[flag]
    assert "the only superuser" in words(form.send(admin_client))
    assert "no superuser would be left" in words(
        log_in(None, "delete_user", "view_user").get(f"{USERS}{admin_user.pk}/delete/", follow=True)
    )
    User.objects.create_superuser("second")
    form.send(admin_client, follow=False)
    assert not getattr(User.objects.get(pk=admin_user.pk), flag)


def test_a_repeated_forms_message_keeps_its_link_and_escapes_names(db, admin_client, clock):
    form = form_on(admin_client.get(f"{GROUPS}add/"))
    form.send(admin_client, name="<i>Team")
    repeated = form.send(admin_client, name="<i>Team")
    assert 'change/">&lt;i&gt;Team</a>” was added' in repeated.text
    clock.advance(minutes=1)
    later = words(form.send(admin_client, name="<i>Team"))
    assert ("was sent before" in later, "was added" in later) == (True, False)

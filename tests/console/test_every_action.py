"""Finds the button of every registered action by following the admin's links, and presses it in each wrong way."""

from urllib.parse import urljoin, urlsplit

import pytest
from axes.models import AccessLog
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import Permission, User
from django.contrib.sessions.models import Session
from django.test import Client

from relay.console.frame.pages import Pages
from relay.models import Receipt
from tests.console.browsing import Form, Page, form_on, listed, words
from tests.console.sample_data import fill

REGISTERED = admin.site._registry.values()
ACTIONS = [(pages, action) for pages in REGISTERED if isinstance(pages, Pages) for action in pages.action_classes]
MOST_PAGES = 80


class Operator:
    """Has every permission by name, so that one can be taken away."""

    def __init__(self, receiver):
        self.receiver, self.client = receiver, Client()
        self.user = User.objects.create(username="walker", is_staff=True)
        self.user.user_permissions.set(Permission.objects.all())
        self.client.force_login(self.user)

    def everything(self):
        """Returns all that is stored, and how many requests were sent."""
        models = [model for model in apps.get_models() if model not in (Session, Receipt, User, AccessLog)]
        stored = [model for model in models if model._meta.managed or admin.site.is_registered(model)]
        rows = {model: list(model._base_manager.values_list()) for model in stored}
        logins = AccessLog.objects.exclude(username=self.user.username).count()
        return rows, User.objects.count(), logins, len(self.receiver.requests)

    def send_without(self, permission, form):
        app_label, codename = permission.split(".")
        taken = Permission.objects.get(content_type__app_label=app_label, codename=codename)
        self.user.user_permissions.remove(taken)
        response = form.send(self.client, follow=False)
        self.user.user_permissions.add(taken)
        return response

    def send_with_expired_login(self, form):
        """Returns the page that follows the next login."""
        Session.objects.all().delete()
        login = form.send(self.client)
        assert "Your login had expired, so nothing was done" in words(login)
        self.client.force_login(self.user)
        return self.client.get(login.context["next"], follow=True)


def forms_for(client, pages, action):
    """Yields each form on the model's pages that leads to the action, with all rows ticked and then the first."""

    def is_its_address(address):
        path = urlsplit(address).path
        return path == pages.url(action.name) or path.endswith(f"/do/{action.name}/")

    addresses = [pages.list_url()]
    for address in addresses:
        response = client.get(address, follow=True)
        if response.status_code != 200 or response.streaming or "html" not in response["Content-Type"]:
            continue
        page = Page(response)
        for button in page.buttons:
            if is_its_address(button["formaction"]):
                form = page.press(button)
                yield Form(form.action, fields={"ids": listed(response), **form.fields})
                yield Form(form.action, fields={"ids": listed(response)[:1], **form.fields})
        yield from (form for form in page.forms if form.id != "act" and is_its_address(form.action))
        for link in (urljoin(address, link) for link in page.links):
            is_wanted = is_its_address(link) or ("/do/" not in link and "/history/" not in link)
            if link.startswith(pages.list_url()) and is_wanted and link not in addresses:
                addresses += [link][: MOST_PAGES - len(addresses)]


def press_in_each_wrong_way(operator, permission, form, before):
    """Answers any question too. Returns False if this form leads to no change."""
    for _question in range(3):
        assert operator.send_without(permission, form).status_code == 403
        assert "Nothing was done" in words(operator.send_with_expired_login(form))
        assert operator.everything() == before
        first = form.send(operator.client, follow=False)
        if first.status_code == 302:
            after = operator.everything()
            assert form.send(operator.client, follow=False)["Location"] == first["Location"]
            assert operator.everything() == after
            assert operator.client.get(first["Location"], follow=True).status_code == 200
            return after != before
        form = form_on(first)
    pytest.fail("The action keeps asking.")


@pytest.mark.parametrize(
    ("pages", "action"), ACTIONS, ids=[f"{pages.opts.model_name}-{action.name}" for pages, action in ACTIONS]
)
def test_an_action_acts_once_and_only_with_a_login_and_the_permission(pages, action, app, host, engine, clock):
    fill(app, host, engine, clock)
    operator = Operator(app.receiver)
    before = operator.everything()
    assert "Nothing was done" in words(operator.client.get(pages.url(action.name), follow=True))
    forms = forms_for(operator.client, pages, action)
    has_acted = any(press_in_each_wrong_way(operator, action.permission, form, before) for form in forms)
    assert has_acted, "No button of this action changed anything. Give it something to act on in sample_data.py."


def test_no_page_or_action_is_registered_past_the_base():
    assert [pages for pages in REGISTERED if not isinstance(pages, Pages) or pages.actions] == []

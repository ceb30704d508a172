"""Types bad input into every filter and every form that the admin registers, and sends each form in the wrong ways."""

from itertools import product

import pytest
from django.contrib import admin

from relay.console.frame.editing import EditablePages
from tests.console.browsing import REPLAYS, form_on, words
from tests.console.sample_data import fill
from tests.console.test_every_action import Operator

REGISTERED = list(admin.site._registry.values())
EDITABLE = [pages for pages in REGISTERED if isinstance(pages, EditablePages)]
BAD_TEXTS = ["9" * 20, "😀\u200b'%\\", "[" * 3000, '{"a": "\\ud800"}', f'{{"a": {"9" * 5000}}}', "NaN"]


@pytest.fixture
def walker(app, host, engine, clock):
    fill(app, host, engine, clock)
    return Operator(app.receiver)


def typed_fields(form):
    return [field.name for field in form.visible_fields() if field.widget_type in ("text", "textarea", "number")]


def test_no_filter_fails_on_bad_input(walker):
    for address in [*(pages.list_url() for pages in REGISTERED), f"{REPLAYS}new/"]:
        form = walker.client.get(address).context.get("form")
        for name, text in product(
            ["before", "q", "p", "account", "state"] if form is None else typed_fields(form), BAD_TEXTS[:2]
        ):
            assert walker.client.get(address, {name: text}).status_code in (200, 302, 400), (address, name, text)


@pytest.mark.parametrize("pages", EDITABLE, ids=lambda pages: pages.opts.model_name)
def test_a_form_needs_a_login_and_the_permission_and_survives_bad_input(walker, pages):
    page = walker.client.get(pages.page_url(pages.model.objects.earliest("pk").pk))
    form, before = form_on(page), walker.everything()
    assert walker.send_without(f"{pages.opts.app_label}.change_{pages.opts.model_name}", form).status_code == 403
    assert "Nothing was done" in words(walker.send_with_expired_login(form))
    assert walker.everything() == before
    del form.fields["shown_values"]  # or a value that was saved would make the next one a conflict
    for name, text in product(typed_fields(page.context["adminform"].form), BAD_TEXTS):
        assert form.send(walker.client, follow=False, **{name: text}).status_code in (200, 302), (name, text)

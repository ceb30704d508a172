"""A third integration is one folder, `tests/console/pager_app/`, and one line in `INSTALLED_APPS`."""

import pytest
from django.conf import settings
from django.test import override_settings

from relay.console.access import groups
from relay.delivery.models import Delivery
from relay.delivery.queue import controls
from tests.console.browsing import DELIVERIES, OVERVIEW, PAUSES, agree, listed, log_in, words
from tests.operations.history import exhaust


@pytest.fixture
def pager(db, receiver):
    with override_settings(INSTALLED_APPS=[*settings.INSTALLED_APPS, "tests.console.pager_app"]):
        from tests.console.pager_app import channel

        channel.URLS[7] = receiver.url()
        channel.UNSEEN[:] = [7]
        yield channel


def test_its_events_are_sent_shown_paused_and_replayed(pager, operator, receiver, engine, clock):
    assert "1 Pager 7" in words(operator.get(f"{DELIVERIES}unseen/?source=pages"))
    receiver.default = 503
    exhaust(engine, clock)
    delivery = Delivery.objects.get().pk
    assert "Pager 7 1 0 Unavailable (503)" in words(operator.get(OVERVIEW))
    assert listed(operator.get(DELIVERIES, {"q": "Pager 7", "source": "pages"})) == [delivery]
    operator.post(f"{PAUSES}pause/", {"destination": "pager 7"})
    assert controls.resume("pager:7")
    receiver.default = 200
    agree(operator, operator.post(f"{DELIVERIES}replay/", {"only": delivery}))
    engine.run()
    assert Delivery.objects.get().state == "delivered"


def test_it_adds_a_menu_entry_panels_and_permissions(pager, operator):
    assert all(text in words(operator.get(OVERVIEW)) for text in ("Pagers On call", "Pagers in use: 1"))
    viewer = log_in("Viewer")
    assert "On call" not in words(viewer.get(OVERVIEW))
    assert [name for name, given in groups.permissions_by_group().items() if "auth.view_group" in given] == [
        "Support",
        "Operator",
    ]

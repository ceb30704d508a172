"""Templates, past events and usage in the portal and the admin."""

import json

from relay.endpoints.models import Endpoint
from relay.endpoints.templating.presets import PRESETS
from tests.console.browsing import form_on
from tests.console.browsing import words as admin_words
from tests.endpoints.portal.visiting import Visitor, words

ADMIN = "/admin/endpoints"


def test_the_portal_previews_a_preset_and_saves_nothing_until_asked(app, receiver):
    customer = app.customer()
    visitor = Visitor(customer.account)
    shown = words(visitor.submit("endpoints/new", events="order.paid", template='{"a": "{{type}}"}', preview="1"))
    assert 'The body for an example of order.paid. Nothing has been saved yet. { "a": "order.paid" }' in shown
    assert "is required" not in shown
    app.publish(customer, data={"note": "<!here> <script>"})
    app.publish(app.customer(), data={"note": "another's"})
    response = visitor.submit("endpoints/new", events="*", preset="slack", template="old", preview="1")
    assert r"{\"note\":\"&lt;!here&gt; &lt;script&gt;\"}" in words(response)
    assert "{{data|slack:3000}}" in response.text
    assert "not valid JSON" in words(visitor.submit("endpoints/new", template="{'a'", preview="1"), 400)
    assert not Endpoint.objects.exists()

    visitor.submit("endpoints/new", url=receiver.url("/"), events="*", preset="discord")
    endpoint = Endpoint.objects.get()
    assert json.loads(endpoint.template_json) == PRESETS["discord"].template
    visitor.submit(f"endpoints/{endpoint.pk}/edit", url=endpoint.url, events="*", template=" \r\n")
    assert Endpoint.objects.get().template is None


def test_the_admin_shows_the_result_before_it_saves(app, operator):
    hook = app.customer().register(template={"n": 1.10})
    app.publish(hook.customer)
    page = f"{ADMIN}/endpoint/{hook.id}/change/"
    question = form_on(operator.get(page)).send(operator, preset="teams")
    assert r'"text": "{\"example\":true}"' in admin_words(question)  # an Operator may not see real events
    assert hook.get()["template"] == {"n": 1.1}
    form_on(question).send(operator)
    assert hook.get()["template"] == PRESETS["teams"].template
    assert "Save this template?" not in admin_words(form_on(operator.get(page)).send(operator, description="Teams"))
    assert hook.get()["description"] == "Teams"


def test_past_events_usage_and_the_last_use_of_a_key_on_both_kinds_of_page(app, receiver, engine, operator):
    customer = app.customer(name="Yamada")
    visitor = Visitor(customer.account)
    app.publish(customer, ordering_key="k")
    assert "No use is on record" in visitor.read("keys")
    first, second = customer.register("/first"), customer.register("/second")
    assert "Last used" in visitor.read("keys")
    assert "Past events to send: 1. With an ordering key: 1." in visitor.read(f"endpoints/{first.id}/past-events")
    assert "under way" in words(visitor.submit(f"endpoints/{first.id}/past-events"))
    question = operator.get(f"{ADMIN}/endpoint/{second.id}/do/past-events/")
    assert "Published from" in admin_words(form_on(question).send(operator))
    engine.run()
    assert sorted(request.target for request in receiver.requests) == ["/first", "/second"]
    assert "Send these events" not in visitor.read(f"endpoints/{first.id}/past-events")
    assert "Events: 1 · Deliveries: 2" in visitor.read("usage")
    assert "No events" in Visitor(app.customer().account).read("usage")
    (row,) = operator.get(f"{ADMIN}/dailyusage/?q=yamada").context["cl"].result_list
    assert (row.name, row.events, row.deliveries) == ("Yamada", 1, 2)
    assert "last used at" in admin_words(operator.get(f"{ADMIN}/apikey/{customer.key_row.pk}/change/")).lower()

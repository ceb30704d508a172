from datetime import timedelta

from relay.delivery.integration.channel import Channel, Description, Source, Unseen
from relay.delivery.integration.page_parts import MenuEntry, Panel, UnseenRow
from relay.delivery.integration.routes import Route
from relay.delivery.policy import Policy
from relay.delivery.queue.enqueue import NewDelivery, enqueue

URLS = {}
UNSEEN = []
"""The number of the pager for each row that waits."""


class Pages(Source):
    name = "pages"

    def take_in(self):
        count = len(enqueue([NewDelivery(f"pager:{number}", self.name, 1, "page", b"{}") for number in UNSEEN]))
        UNSEEN.clear()
        return count

    def unseen(self, limit):
        return Unseen(len(UNSEEN))

    def list_unseen(self, limit):
        return [UnseenRow(row, f"pager:{number}", "") for row, number in enumerate(UNSEEN, 1)]


class PagerChannel(Channel):
    name = "pager"
    sources = (Pages(),)
    operator_permissions = ("auth.view_group",)

    def resolve(self, destinations):
        policy = Policy(timedelta(seconds=5), ())
        return {number: Route(URLS[number], lambda message: {}, policy) for number in destinations}

    def describe(self, destinations):
        return {number: Description(f"Pager {number}") for number in destinations}

    def menu_entries(self):
        return [MenuEntry("Pagers", "On call", "/admin/on-call/", "delivery.add_pause")]

    def overview_panels(self):
        return [Panel("pager/panel.html", {"count": len(URLS)})]

    def delivery_panels(self, delivery):
        return [Panel("pager/panel.html", {"count": len(URLS)}, "delivery.add_pause")]

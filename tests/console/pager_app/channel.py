from datetime import timedelta

from relay.delivery.integration.channel import Channel, Description, Source, Unseen
from relay.delivery.integration.page_parts import UnseenRow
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

    def resolve(self, destinations):
        policy = Policy(timedelta(seconds=5), ())
        return {number: Route(URLS[number], lambda message: {}, policy) for number in destinations}

    def describe(self, destinations):
        return {number: Description(f"Pager {number}") for number in destinations}

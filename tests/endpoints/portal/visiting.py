"""Uses the portal through Django's test client, as its script does."""

import html
import re

from django.test import Client

from relay.endpoints.services import links
from relay.endpoints.services.callers import CUSTOMER_CAPABILITIES, Caller

_client = Client()


def platform(account):
    return Caller.of_command().within(account)


def grant(account, capabilities=CUSTOMER_CAPABILITIES, **options):
    return links.grant(platform(account), capabilities, **options)


class Visitor:
    def __init__(self, account, capabilities=CUSTOMER_CAPABILITIES, token=None, **options):
        self.token = token or grant(account, capabilities, **options)

    def get(self, path="", **headers):
        return _client.get(f"/portal/{path}", headers=self._headers(headers), follow=True)

    def post(self, path, fields=None):
        return _client.post(f"/portal/{path}", fields or {}, headers=self._headers({}), follow=True)

    def read(self, path=""):
        return words(self.get(path))

    def hidden_fields(self, path):
        inputs = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', self.get(path).text)
        return {name: html.unescape(value) for name, value in inputs}

    def submit(self, path, **fields):
        """Opens a page, and sends its form with these fields filled in."""
        return self.post(path, self.hidden_fields(path) | fields)

    def _headers(self, more):
        return {"Authorization": f"Bearer {self.token}", **more}


def words(response, status=200):
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())
    assert response.status_code == status, text
    return text


def listed_deliveries(response):
    return re.findall(r'class="title mono" href="/portal/deliveries/([^"]+)"', response.text)

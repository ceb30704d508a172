"""Acts as an app with one customer, through the same commands and API calls that a real one would use."""

import json
import random
from dataclasses import dataclass
from io import StringIO
from typing import Any

import requests
from django.core.management import call_command

from relay.demo.receiver import Hook, Receiver

NAME, REFERENCE = "Sample Shop", "sample-shop"
SAMPLE_TYPE, VISITOR_TYPE = "order.shipped", "order.paid"

_STOCK_CLIENT = """\
from svix.api import MessageIn, Svix, SvixOptions
svix = Svix("{key}", SvixOptions(server_url="{origin}"))
svix.message.create("{app}", MessageIn(event_type="{type}", payload={{"order": 43}}))
print([message.event_type for message in svix.message.list("{app}").data])"""


@dataclass(frozen=True)
class SampleAccount:
    id: int
    origin: str
    platform_key: str

    def publish(self) -> None:
        event = {"account_id": self.id, "type": SAMPLE_TYPE, "data": {"order": random.randint(1000, 9999)}}
        _request("POST", f"{self.origin}/v1/events", self.platform_key, event)

    def call(self, method: str, path: str, content: dict[str, Any] | None = None) -> Any:
        """Calls the platform API."""
        return _request(method, f"{self.origin}/api/v1{path}", self.platform_key, content)

    def portal_link(self) -> str:
        """Returns a link to the customer's portal, which lasts a day and allows API keys."""
        options = {"expiry": 86_400, "featureFlags": ["ManageApiKeys"]}
        return str(self.call("POST", f"/auth/app-portal-access/{REFERENCE}", options)["url"])

    @property
    def curl(self) -> str:
        event = json.dumps({"account_id": self.id, "type": VISITOR_TYPE, "data": {"order": 42}}, separators=(",", ":"))
        headers = f"-H 'Authorization: Bearer {self.platform_key}' -H 'Content-Type: application/json'"
        return f"curl {self.origin}/v1/events {headers} -d '{event}'"

    @property
    def stock_client(self) -> str:
        """Python that sends an event with the `svix` package, and lists what was sent."""
        return _STOCK_CLIENT.format(key=self.platform_key, origin=self.origin, app=REFERENCE, type=VISITOR_TYPE)


def install(receiver: Receiver, origin: str) -> SampleAccount:
    _command("relay_event_types", SAMPLE_TYPE, VISITOR_TYPE)
    account = _command("relay_account", NAME, "--reference", REFERENCE, "--contract", "standard")
    fields = {"url": receiver.url("/shop"), "description": "The demo's receiver"}
    endpoint = _request("POST", f"{origin}/v1/webhooks", account["api_key"], fields)
    receiver.hooks["/shop"] = Hook(NAME, "standard", endpoint["secret"])
    return SampleAccount(account["account_id"], origin, _command("relay_platform_key", "--manage")["api_key"])


def _command(*arguments: str) -> Any:
    output = StringIO()
    call_command(*arguments, stdout=output)
    return json.loads(output.getvalue())


def _request(method: str, url: str, key: str, content: dict[str, Any] | None) -> Any:
    with requests.Session() as session:
        session.trust_env = False  # a .netrc would replace the key
        response = session.request(method, url, json=content, headers={"Authorization": f"Bearer {key}"}, timeout=60)
    response.raise_for_status()
    return response.json()

"""One of everything that a path can name, and a valid request for any operation of either API."""

from contextlib import contextmanager

from django.db import transaction

from relay.endpoints.api.root import api as customer_api
from relay.endpoints.platform_api.root import api as platform_api
from tests.endpoints.app import Caller

DOCUMENTS = [customer_api.get_openapi_schema(), platform_api.get_openapi_schema()]


class Tenant:
    """An application whose every text holds `marker`."""

    def __init__(self, platform, engine, marker, **endpoint_fields):
        app = platform.application(f"{marker}-app", name=marker)
        endpoint = platform.endpoint(f"{marker}-endpoint", app["id"], headers={"X-Note": marker}, **endpoint_fields)
        message = platform.message(app["id"], eventId=f"{marker}-message", payload={"note": marker})
        key = platform.expect(201, "POST", f"/app/{app['id']}/key", {"name": marker})
        platform.expect(200, "PATCH", "/event-type/order.paid", {"schemas": {"1": {"examples": [{"n": 1}]}}})
        listener = {"url": platform.receiver.url(), "eventTypes": ["bot.failing"], "description": marker}
        operational = platform.expect(201, "POST", "/operational-webhook/endpoint", listener)
        engine.run()
        number = endpoint["id"].removeprefix("ep_")
        self.app, self.marker, self.caller = app, marker, Caller(key["key"])
        self.secret = platform.get(f"/app/{app['id']}/endpoint/{endpoint['id']}/secret")["key"]
        self.ids = {
            "app": app["id"],
            "endpoint": endpoint["id"],
            "msg": message["id"],
            "attempt": platform.ids(f"/app/{app['id']}/attempt/msg/{message['id']}")[0],
            "key": key["id"],
            "id": number,
            "delivery_id": self.caller.get(f"/v1/webhooks/{number}/deliveries")["data"][0]["id"],
            "name": "order.paid",
            "operational": operational["id"],
        }
        self.uids = self.ids | {"app": app["uid"], "endpoint": endpoint["uid"], "msg": message["eventId"]}
        self.fields = {"url": platform.receiver.url(), "account": app["uid"]}


def with_distinct_names(path):
    return path.replace("/operational-webhook/endpoint/{endpoint}", "/operational-webhook/endpoint/{operational}")


def operations():
    """Yields the method, path and request schema of each operation, including any that is added later."""
    for document in DOCUMENTS:
        for path, methods in document["paths"].items():
            for method, operation in methods.items():
                content = operation.get("requestBody", {}).get("content", {})
                yield (
                    method.upper(),
                    with_distinct_names(path),
                    content.get("application/json", {}).get("schema"),
                    document,
                )


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def walk(caller, ids, fields):
    """Makes each operation's request on the same data, and yields the method, the path's template and the response."""
    for method, path, schema, document in operations():
        with rolled_back():
            response = caller.call(method, path.format(**ids), example(schema, document, fields))
        yield method, path, response


def example(schema, document, fields):
    """Builds a value from a schema's required parts and examples. `fields` gives the values of some by name."""
    if schema is None:
        return None
    if "$ref" in schema:
        return example(document["components"]["schemas"][schema["$ref"].rpartition("/")[2]], document, fields)
    if "examples" in schema:
        return _with_values(schema["examples"][0], fields)
    if "anyOf" in schema:
        return example(schema["anyOf"][0], document, fields)
    if schema["type"] == "object":
        names = schema.get("required", [])
        return {name: fields.get(name) or example(schema["properties"][name], document, fields) for name in names}
    if schema["type"] == "array":
        return [example(schema["items"], document, fields)]
    return {"string": "text", "integer": 1, "boolean": True}[schema["type"]]


def _with_values(value, fields):
    if isinstance(value, list):
        return [_with_values(each, fields) for each in value]
    if isinstance(value, dict):
        return {name: fields.get(name) or _with_values(each, fields) for name, each in value.items()}
    return value

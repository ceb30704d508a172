"""The protocol's ids are strings with a prefix. Most of ours are that prefix and the number of a row."""

import re
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, WithJsonSchema

from relay.endpoints.formats.values import keyword
from relay.endpoints.subscriptions import fields


class IdFormat(NamedTuple):
    prefix: str

    def write(self, number: int) -> str:
        return f"{self.prefix}{number}"

    def read(self, given: str) -> int:
        """Returns the row's number, or 0, which no row has, if the text is not such an id."""
        match = re.fullmatch(rf"{self.prefix}([1-9][0-9]{{0,17}})", keyword(given))
        return int(match[1]) if match else 0


ATTEMPT = IdFormat("atmpt_")
ENDPOINT = IdFormat(fields.ID_PREFIX)
KEY = IdFormat("key_")
TASK = IdFormat("qtask_")


def endpoint_name(given: str) -> int | str:
    """Returns the id in text like `ep_7`, or else the text, which is a uid."""
    return ENDPOINT.read(given) or given


EndpointInPath = Annotated[int | str, BeforeValidator(endpoint_name), WithJsonSchema({"type": "string"})]

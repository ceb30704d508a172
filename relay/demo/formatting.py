"""Writes the texts that the demo prints."""

import json
from typing import NamedTuple

from relay.demo.receiver import Arrival

HEADING = f"""
Five sample L Message bots, a shop and a clinic each get a round of events. Bots have two channels: `line`
forwards what LINE sent, unsigned by design, and `lme` sends signed changes to friends. The receiver sees:

  {"Receiver":<21}{"Channel":<10}{"Attempt":<9}{"Answer":<8}{"Signature":<11}Content"""

INSTRUCTIONS = """
The demo is running, and events keep coming.

  Admin      {origin}/admin/
  User       {user}
  Password   {password}
  Portal     {portal}
  API key    {key}   (for {origin}/api/v1/docs)

Try it:
  1. On the admin's front page, open bot 3 and send a test. That repairs its receiver, which then catches up.
  2. Publish an event from another terminal:

{curl}

  3. Or do that in Python with the stock client, after `pip install svix`:

{stock_client}

Each will show here as it arrives. Ctrl-C stops the demo and removes its data.
"""


class Outcome(NamedTuple):
    """How the first round ended for one bot or account."""

    owner: str
    summary: str
    is_expected: bool


def outcome_line(outcome: Outcome) -> str:
    return f"  {outcome.owner:<21}{outcome.summary}{'' if outcome.is_expected else '   NOT AS EXPECTED'}"


def arrival_line(arrival: Arrival) -> str:
    hook = arrival.hook
    signature = "verified" if arrival.verified else "WRONG" if hook.secret else "unsigned"
    columns = f"{hook.owner:<21}{hook.channel:<10}{arrival.attempt:<9}{arrival.status:<8}{signature:<11}"
    return f"  {columns}{_summary(arrival)}"


def _summary(arrival: Arrival) -> str:
    match json.loads(arrival.body):
        case {"events": [{"message": {"text": text}}]}:
            return f"message {text}"
        case {"events": []}:
            return "a test, with no events"
        case {"events": [{"action": "remove", "tag_ids": [tag], "lmessage_friend_id": friend}]}:
            return f"tag {tag} removed from friend {friend}"
        case {"events": [{"tag_ids": [tag]}, *others]}:
            return f"tag {tag} added to {len(others) + 1} friends"
        case {"events": [{"field_id": field, "value": value}, *_]}:
            return f"field {field} set to {value}"
        case {"type": kind, "data": data}:
            return f"{kind} {json.dumps(data, ensure_ascii=False)[:60]}"
    return f"{len(arrival.body)} bytes"

"""Templates for the incoming webhooks of chat services. Each shows an event's type and data as plain text."""

import json
from typing import Any, NamedTuple


class Preset(NamedTuple):
    """A service's name, and a template for it."""

    label: str
    template: dict[str, Any]

    @property
    def text(self) -> str:
        """The template as a form shows it."""
        return json.dumps(self.template, indent=2)


# Slack parses no markup in `plain_text`. A section's text has 1 to 3,000 characters.
_SLACK = {
    "text": "{{type|slack}}",
    "blocks": [
        {"type": "header", "text": {"type": "plain_text", "text": "{{type}}", "emoji": False}},
        {"type": "section", "text": {"type": "plain_text", "text": "{{data|slack:3000}}", "emoji": False}},
    ],
}
# `content` has at most 2,000 characters, and an escaped type up to 200. The flag 4 turns previews of links off.
_DISCORD = {
    "content": "**{{type|discord}}**\n{{data|discord:1790}}",
    "allowed_mentions": {"parse": []},
    "flags": 4,
}
# A `TextRun` takes no Markdown, and a mention would need an entry in the card. A message has at most 28 KB.
_TEAMS = {
    "type": "message",
    "attachments": [
        {
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": None,
            "content": {
                "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                "type": "AdaptiveCard",
                "version": "1.2",
                "body": [
                    {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "{{type}}", "weight": "bolder"}]},
                    {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "{{data|text:4000}}"}]},
                ],
            },
        }
    ],
}
# A card's paragraph is HTML, which can be escaped, unlike a message's `text`. A message has at most 32,000 bytes.
_GOOGLE_CHAT = {
    "cardsV2": [
        {
            "cardId": "event",
            "card": {
                "header": {"title": "{{type}}"},
                "sections": [{"widgets": [{"textParagraph": {"text": "{{data|html:4000}}"}}]}],
            },
        }
    ]
}

PRESETS = {
    "slack": Preset("Slack", _SLACK),
    "discord": Preset("Discord", _DISCORD),
    "teams": Preset("Microsoft Teams", _TEAMS),
    "google_chat": Preset("Google Chat", _GOOGLE_CHAT),
}

"""Says when a bot or a friend that an operator has named does not exist. An empty list would look like an answer."""

from django.utils.translation import gettext as _

from relay.delivery import sql
from relay.lme.models import Bot, LineUser
from relay.lme.models.host import MAIN

# `line_user` has no index on `line_id`.
_FRIENDS_SEARCHED = 200_000


def bot(number: int) -> str:
    """Returns a sentence if the host has no such bot, and otherwise an empty text."""
    if Bot.objects.filter(pk=number).exists():
        return ""
    return _("Bot %(number)d is unknown: the host has no such bot.") % {"number": number}


def friend(name: int | str) -> str:
    """Returns a sentence if the host has no friend with this number or LINE user id, and otherwise an empty text."""
    if _is_known(name):
        return ""
    if isinstance(name, str) and LineUser.objects.values("pk")[_FRIENDS_SEARCHED:].exists():
        text = _("Friend %(friend)s is not among the newest %(count)s friends. Check the id, or give the number.")
        return text % {"friend": name, "count": f"{_FRIENDS_SEARCHED:,}"}
    return _("Friend %(friend)s is unknown: the host has no such friend.") % {"friend": name}


def _is_known(name: int | str) -> bool:
    if isinstance(name, int):
        return LineUser.objects.filter(pk=name).exists()
    newest = f"SELECT line_id FROM line_user ORDER BY id DESC LIMIT {_FRIENDS_SEARCHED}"
    return bool(sql.select(f"SELECT 1 FROM ({newest}) u WHERE LOWER(line_id) = %s LIMIT 1", [name.lower()], MAIN))

from relay.lme.models.host import Bot, BotSetting, CallbackEvent, ErrorRow, FriendInfoHistory, LineUser, TagHistory
from relay.lme.models.resync import Resync, ResyncPoints, ResyncRequest, ResyncSubject
from relay.lme.models.tracking import Link, NewestTaken, OpenRange, Scan, SkipReason

__all__ = [
    "Bot",
    "BotSetting",
    "CallbackEvent",
    "ErrorRow",
    "FriendInfoHistory",
    "LineUser",
    "Link",
    "NewestTaken",
    "OpenRange",
    "Resync",
    "ResyncPoints",
    "ResyncRequest",
    "ResyncSubject",
    "Scan",
    "SkipReason",
    "TagHistory",
]

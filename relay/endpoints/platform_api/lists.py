"""The protocol's lists: their queries, their statuses and their replies."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field

from relay.endpoints.errors import Invalid
from relay.endpoints.formats import values
from relay.endpoints.platform_api.schemas import Item, ListOut
from relay.endpoints.rest.schemas import Limit, TimeIn
from relay.endpoints.services.log.queries import Query
from relay.endpoints.services.log.statuses import Status
from relay.endpoints.services.paging import Cursor, Page
from relay.endpoints.subscriptions import catalogue
from relay.text import tidy

MAX_TYPES = 25

Order = Annotated[Literal["ascending", "descending"], BeforeValidator(lambda given: values.keyword(str(given)))]
_NUMBER = BeforeValidator(lambda given: int(text) if (text := tidy(str(given))) else None)


class MessageStatus(IntEnum):
    SUCCESS = 0
    PENDING = 1
    FAIL = 2
    SENDING = 3
    CANCELED = 4

    @classmethod
    def of(cls, status: Status, *, expanded: bool = True) -> Self:
        """Older client libraries fail on a status that they do not know, so to them a cancelled delivery has failed."""
        return cls(_SPELLING[status if expanded or status != Status.CANCELLED else Status.FAILED])


_SPELLING = {
    Status.WAITING: MessageStatus.PENDING,
    Status.SENDING: MessageStatus.SENDING,
    Status.RETRYING: MessageStatus.SENDING,
    Status.SUCCEEDED: MessageStatus.SUCCESS,
    Status.FAILED: MessageStatus.FAIL,
    Status.CANCELLED: MessageStatus.CANCELED,
}


class PageQuery(BaseModel):
    limit: Limit
    iterator: str = Field("", max_length=256, description="The `iterator` or `prevIterator` of another page.")

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.limit, tidy(self.iterator))


class MessageQuery(PageQuery):
    before: TimeIn | None = None
    after: TimeIn | None = Field(None, description="Without `before`, the page holds the oldest entries after it.")
    event_types: list[str] = Field([], description=f"Up to {MAX_TYPES}, separated by commas.")
    channel: str = ""
    tag: str = ""
    with_content: bool = True

    def for_log(self, statuses: Sequence[Status] = ()) -> Query:
        given = [name for listed in self.event_types for name in tidy(listed).split(",") if name.strip()]
        if len(given) > MAX_TYPES:
            raise Invalid("event_types", f"can name at most {MAX_TYPES} types")
        types = [catalogue.well_formed(name, "event_types") for name in given]
        return Query(statuses, types, tidy(self.channel), self.tag.strip(), self.before, self.after)


class DeliveryQuery(MessageQuery):
    status: Annotated[MessageStatus | None, _NUMBER] = None
    expanded_statuses: bool = Field(False, description="Without it, a cancelled delivery has the status 2.")

    @property
    def is_expanded(self) -> bool:
        return self.expanded_statuses or self.status == MessageStatus.CANCELED

    @property
    def statuses(self) -> list[Status]:
        return [each for each in Status if MessageStatus.of(each, expanded=self.is_expanded) == self.status]


class AttemptQuery(DeliveryQuery):
    status_code_class: Annotated[int | None, _NUMBER] = Field(
        None, ge=0, le=500, multiple_of=100, description="Such as 500 for any 5xx, or 0 for no reply."
    )
    with_msg: bool = False

    @property
    def http_classes(self) -> list[int] | None:
        """The classes of HTTP status that the filters allow. None stands for all."""
        if self.status is None and self.status_code_class is None:
            return None
        classes = range(0, 1000, 100) if self.status_code_class is None else [self.status_code_class]
        return [each for each in classes if self.status in (None, of_attempt(each))]


def of_attempt(http_status: int | None) -> MessageStatus:
    return MessageStatus.SUCCESS if http_status and 200 <= http_status < 300 else MessageStatus.FAIL


def reply(page: Page[Any], items: Sequence[Item]) -> ListOut[Item]:
    """Builds a list from an item for each row of the page."""
    return ListOut[Any](data=list(items), iterator=page.next, prev_iterator=page.previous or None, done=page.done)

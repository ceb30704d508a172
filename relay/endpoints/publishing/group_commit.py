"""Stores the events of concurrent requests in one transaction, since ten events cost little more than one.

No request waits for a group to fill. A group is whatever arrived while the previous one was being stored, and a request
is answered only after its own event is committed.
"""

import threading
from concurrent.futures import Future

from django.db import connection

from relay.endpoints.errors import Refusal
from relay.endpoints.publishing import publisher
from relay.endpoints.publishing.drafts import Draft
from relay.endpoints.publishing.intake import outbox

_MAX_REQUEST_BYTES = 16 * 1024
_MAX_WAIT_SECONDS = 0.1

_Answer = Future[str | None]
"""Gives the event's id, or None if the request must publish its event alone."""
_Group = dict[_Answer, Draft]


class GroupCommit:
    """Lets the threads of one process take turns to store all the events that are waiting."""

    def __init__(self) -> None:
        self._waiting: _Group = {}
        self._is_storing = False
        self._turn_ended = threading.Condition()

    def publish(self, draft: Draft) -> str:
        """Does what `publisher.publish` does, perhaps through another thread's database connection."""
        if connection.in_atomic_block:
            return publisher.publish(draft)
        answer = _Answer()
        if group := self._wait_for_turn(answer, draft):
            try:
                _store(group)
            finally:
                self._end_turn()
        return answer.result() or publisher.publish(draft)

    def _wait_for_turn(self, answer: _Answer, draft: Draft) -> _Group:
        """Returns the group that this thread must store. It is empty if another thread took the draft, or is slow."""
        with self._turn_ended:
            self._waiting[answer] = draft
            self._turn_ended.wait_for(lambda: not self._is_storing or answer not in self._waiting, _MAX_WAIT_SECONDS)
            if answer not in self._waiting:
                return {}
            if self._is_storing:
                del self._waiting[answer]
                answer.set_result(None)
                return {}
            group, self._waiting = self._waiting, {}
            self._is_storing = True
            return group

    def _end_turn(self) -> None:
        with self._turn_ended:
            self._is_storing = False
            self._turn_ended.notify_all()


_shared = GroupCommit()


def publish(draft: Draft, request_bytes: int) -> str:
    """Publishes the event of one HTTP request, and returns its id. A large event is slow to store, so it goes alone."""
    return _shared.publish(draft) if request_bytes <= _MAX_REQUEST_BYTES else publisher.publish(draft)


def _store(group: _Group) -> None:
    """Gives every answer of the group its result."""
    try:
        results = publisher.publish_all(list(group.values()))
    except BaseException as error:
        # After a fault of the database the commit may have happened, so publishing again could store events twice.
        can_try_alone = isinstance(error, Exception) and outbox.may_be_caused_by_content(error)
        for answer in group:
            if can_try_alone:
                answer.set_result(None)
            else:
                answer.set_exception(error)
        return
    for answer, result in zip(group, results, strict=True):
        if isinstance(result, Refusal):
            answer.set_exception(result)
        else:
            answer.set_result(result)

import pytest

from relay.delivery.worker import windows
from relay.delivery.worker.windows import WIDEST_WINDOW, Windows
from relay.transport import Failure, Result

OK, TIMEOUT = Result(200), Result(failure=Failure.TIMEOUT)


@pytest.fixture(autouse=True)
def requests_are_old_at_once(monkeypatch):
    monkeypatch.setattr(windows, "YOUNG_SECONDS", -1)


def fill(room, names, stalled=()):
    slots = []
    while granted := room.share_out(names, stalled):
        slots += [room.open(name) for name, count in granted.items() for _ in range(count)]
    return slots


def test_a_window_grows_with_answers_and_falls_to_one_on_silence():
    room, sizes = Windows(2048), []
    for result in (OK, OK, OK, OK, TIMEOUT, OK, OK, OK, Result(500), Result(failure=Failure.RESET), OK):
        sizes.append(len(slots := fill(room, ["a"])))
        for slot in slots:
            room.close(slot, result)
    assert sizes == [4, 8, 16, WIDEST_WINDOW, WIDEST_WINDOW, 1, 2, 4, 8, 4, 1]


@pytest.mark.parametrize("dead", [10, 1000, 20_000])
def test_however_many_time_out_a_newcomer_finds_room(dead):
    room, names = Windows(256), [f"dead{n}" for n in range(dead)]
    for _ in range(3):
        slots = fill(room, names, stalled=set(names))
        assert len(slots) <= 128
        assert room.share_out([*names, "new"], ()).get("new")
        for slot in slots:
            room.close(slot, TIMEOUT)


def test_one_that_answers_finds_room_among_any_number_of_strangers():
    room, strangers = Windows(256), [f"dead{n}" for n in range(5000)]
    for slot in fill(room, ["known"]):
        room.close(slot, OK)
    fill(room, strangers)
    assert room.share_out([*strangers, "known"], ()).keys() == {"known"}

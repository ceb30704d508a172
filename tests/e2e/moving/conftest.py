import pytest


@pytest.fixture
def web(relay):
    from tests.e2e.moving.processes import Web

    web = Web(relay)
    yield web
    web.stop()

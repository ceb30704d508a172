import pytest


@pytest.fixture
def customer(app):
    return app.customer()


@pytest.fixture
def caller(customer):
    from relay.endpoints.services.callers import Caller

    return Caller.of_key(customer.key_row, customer.key)

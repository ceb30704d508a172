"""Chromium, logged in to an admin that this process serves."""

import pytest
from django.test import Client

from tests.endpoints.portal.browser.conftest import chromium, origin

__all__ = ["chromium", "origin"]


@pytest.fixture(autouse=True)
def cached_static_files(settings):
    """Spares each page a dozen requests."""
    settings.WHITENOISE_MAX_AGE = 600


@pytest.fixture
def page(chromium, origin):
    """A superuser's tab. The test fails if a script throws an error, or if the server answers with one."""
    from django.contrib.auth.models import User

    client = Client()
    client.force_login(User.objects.create_superuser("ann"))
    chromium.clear_cookies()
    chromium.add_cookies([{"name": "sessionid", "value": client.cookies["sessionid"].value, "url": origin}])
    page, faults = chromium.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("response", lambda response: response.status < 400 or faults.append(response.url))
    yield page
    page.close()
    assert faults == []

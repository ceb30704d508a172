from django.urls import include, path

from relay.endpoints.api.root import api
from relay.endpoints.platform_api.root import api as platform_api

urlpatterns = [
    api.url_resolver(),
    # It takes every path under /api/v1, so it comes after the other's /api/v1/messages.
    platform_api.url_resolver(),
    path("portal/", include("relay.endpoints.portal.urls")),
]

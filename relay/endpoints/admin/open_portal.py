"""The button with which an operator opens an account's portal."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy

from relay.console.frame.actions import Action
from relay.endpoints.portal import access


class OpenPortal(Action):
    name, label, permission = "open_portal", gettext_lazy("Open the portal"), "endpoints.view_endpoint"
    on_page = True

    def perform(self, subject: Any) -> HttpResponse:
        operator: Any = self.request.user
        if not access.allowed_to_operator(operator):
            raise PermissionDenied
        token = access.grant(self.row, (), operator=operator)
        self.record([self.row], "Opened the portal.")
        return HttpResponseRedirect(access.local_link(token))

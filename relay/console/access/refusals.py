"""The pages for a request that the user may not make, and for an address that leads to nothing."""

from django.contrib.auth.models import Group
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from relay.console.frame.responses import show


def forbidden(request: HttpRequest, permission: str) -> HttpResponse:
    """Names the permission that is missing, if it is known, and the groups that have it."""
    sentences = [_("Nothing was done, because you may not do this.")]
    if permission and not request.user.has_perm(permission):
        app_label, _dot, codename = permission.partition(".")
        groups = Group.objects.filter(permissions__content_type__app_label=app_label, permissions__codename=codename)
        sentences.append(_("Ask an administrator for the permission `%(name)s`.") % {"name": permission})
        if names := ", ".join(groups.order_by("name").values_list("name", flat=True)):
            sentences.append(_("These groups have it: %(names)s.") % {"names": names})
    return _refuse(request, 403, _("Not allowed"), " ".join(sentences))


def not_found(request: HttpRequest) -> HttpResponse:
    text = _("There is nothing at this address. It may have been deleted, or removed as too old.")
    return _refuse(request, 404, _("Not found"), text)


def _refuse(request: HttpRequest, status: int, title: str, text: str) -> HttpResponse:
    response = show(request, "console/refused.html", title, text=text)
    response.status_code = status
    return response

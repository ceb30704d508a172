"""The groups that operators are put in."""

from django.apps import apps
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission

from relay.delivery.integration.registry import all_integrations

_VIEWER = ("admin.view_logentry", "delivery.view_delivery", "delivery.view_pause", "relay.view_replayjob")
# No group has delivery.view_body. Bodies are personal data, so that is granted by name.
_SUPPORT = ("delivery.add_pause", "delivery.cancel_delivery", "delivery.delete_pause", "delivery.replay_delivery")


def permissions_by_group() -> dict[str, set[str]]:
    viewer, support, operator = set(_VIEWER), set(_SUPPORT), set[str]()
    for integration in all_integrations():
        viewer.update(integration.viewer_permissions)
        support.update(integration.support_permissions)
        operator.update(integration.operator_permissions)
    return {"Viewer": viewer, "Support": viewer | support, "Operator": viewer | support | operator}


def install() -> None:
    """Makes the groups, or completes them. Permissions that someone has added to a group stay."""
    # Django makes each app's permissions after that app's turn, which for most is still to come.
    for app in apps.get_app_configs():
        create_permissions(app, verbosity=0)
    known = {f"{it.content_type.app_label}.{it.codename}": it for it in Permission.objects.select_related()}
    for name, permissions in permissions_by_group().items():
        group, _created = Group.objects.get_or_create(name=name)
        group.permissions.add(*(known[permission] for permission in permissions))

"""The groups that operators are put in."""

from django.apps import apps
from django.contrib.auth.management import create_permissions
from django.contrib.auth.models import Group, Permission

from relay.delivery.integration.registry import all_channels

_VIEWER = ("admin.view_logentry", "delivery.view_delivery", "delivery.view_pause", "relay.view_replayjob")
# No group has delivery.view_body. Bodies are personal data, so that is granted by name.
_OPERATOR = ("delivery.add_pause", "delivery.cancel_delivery", "delivery.delete_pause", "delivery.replay_delivery")


def permissions_by_group() -> dict[str, set[str]]:
    viewer, support, leading_to_bodies = set(_VIEWER), set(_OPERATOR), set[str]()
    for channel in all_channels().values():
        viewer.update(channel.viewer_permissions)
        support.update(channel.operator_permissions)
        leading_to_bodies.update(channel.permissions_leading_to_bodies)
    return {"Viewer": viewer, "Support": viewer | support, "Operator": viewer | support | leading_to_bodies}


def install() -> None:
    """Makes the groups, or completes them. Permissions that someone has added to a group stay."""
    # Django makes each app's permissions after that app's turn, which for most is still to come.
    for app in apps.get_app_configs():
        create_permissions(app, verbosity=0)
    known = {f"{it.content_type.app_label}.{it.codename}": it for it in Permission.objects.select_related()}
    for name, permissions in permissions_by_group().items():
        group, _created = Group.objects.get_or_create(name=name)
        group.permissions.add(*(known[permission] for permission in permissions))

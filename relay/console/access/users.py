"""The pages for the admin's own users and groups."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import UserChangeForm, UserCreationForm
from django.contrib.auth.models import Group, Permission, User
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.forms import CheckboxSelectMultiple, ModelMultipleChoiceField
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.display import links
from relay.console.display.links import Link
from relay.console.frame.actions import NothingDone
from relay.console.frame.deleting import Delete
from relay.console.frame.editing import EditablePages, EditForm
from relay.console.frame.filters import Filter, choice_field, search_field
from relay.text import is_visible, tidy

# These are generic only in their stubs.
if TYPE_CHECKING:
    _UserAdmin = auth_admin.UserAdmin[User]
    _CreationForm = UserCreationForm[User]
    _ChangeForm = UserChangeForm[User]
else:
    _UserAdmin = auth_admin.UserAdmin
    _CreationForm = UserCreationForm
    _ChangeForm = UserChangeForm

_NAMES = ("username", "first_name", "last_name", "email")
_FLAGS = ("is_active", "is_staff", "is_superuser")


def _permission_name(permission: Permission) -> str:
    return f"{permission.content_type.app_label}.{permission.codename}"


def _names(groups: Iterable[Group]) -> str:
    return ", ".join(sorted(group.name for group in groups))


def _visible(name: str) -> str:
    if not any(map(is_visible, name)):
        raise ValidationError(_("The name holds only invisible characters."))
    return name


class _PermissionsField(ModelMultipleChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, obj: Permission) -> str:
        return f"{_permission_name(obj)} ({obj.name})"


class AccessPages(EditablePages):
    """Pages that choose groups and permissions. They use tick boxes, since Django's picker cuts the names off."""

    filter_horizontal = ()

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.related_model is Permission:
            kwargs |= {"form_class": _PermissionsField, "queryset": Permission.objects.select_related("content_type")}
        return super().formfield_for_manytomany(db_field, request, widget=CheckboxSelectMultiple, **kwargs)


class UserFilter(Filter):
    orderings = {"name": (gettext_lazy("Name"), ["username"]), "newest": (gettext_lazy("Newest first"), ["-pk"])}

    q = search_field(gettext_lazy("Name or e-mail"))
    group = choice_field(gettext_lazy("Group"), lambda: Group.objects.order_by("name").values_list("pk", "name"))

    def narrow(self, rows: QuerySet[User]) -> QuerySet[User]:
        if group := self.cleaned_data["group"]:
            rows = rows.filter(groups=group)
        text = tidy(self.cleaned_data["q"])
        return rows.filter(Q(*((f"{name}__icontains", text) for name in _NAMES), _connector=Q.OR))


class NewUserForm(EditForm, _CreationForm):
    def clean_username(self) -> str:
        _visible(self.cleaned_data["username"])
        return super().clean_username()


class UserForm(EditForm, _ChangeForm):
    def clean_username(self) -> str:
        return _visible(self.cleaned_data["username"])


class DeleteUsers(Delete):
    permission = "auth.delete_user"

    def consequences(self, rows: Sequence[User]) -> list[str]:
        if self.request.user in rows:
            raise NothingDone(_("Nothing was deleted. You cannot delete the user that you are logged in as."))
        if authors := [user.username for user in rows if LogEntry.objects.filter(user=user).exists()]:
            problem = _("Nothing was deleted, because History would lose what %(names)s did. Untick “Active” instead.")
            raise NothingDone(problem % {"names": ", ".join(authors)})
        return []


class UserPages(AccessPages, _UserAdmin):
    form, add_form = UserForm, NewUserForm
    add_form_template = None
    change_user_password_template = "console/password.html"
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "is_staff", "groups")}),)
    filter_form = UserFilter
    action_classes = (DeleteUsers,)
    list_display = ("username", "email", "group_names", "state", "last_login")
    readonly_fields = ("last_login", "date_joined")
    history_values = {**dict.fromkeys((*_NAMES, *_FLAGS), str), "groups": str, "user_permissions": _permission_name}

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """Ticks staff status, which logging in needs. It ignores the address, so that no link can tick a group."""
        return {"is_staff": True}

    def has_add_permission(self, request: HttpRequest) -> bool:
        """Requires the permission to change users too, since whoever adds a user chooses that user's permissions."""
        return super().has_add_permission(request) and self.has_change_permission(request)

    @admin.display(description=gettext_lazy("groups"))
    def group_names(self, user: User) -> str:
        return _names(user.groups.all())

    @admin.display(description=gettext_lazy("state"))
    def state(self, user: User) -> str:
        if not (user.is_active and user.is_staff):
            return _("Cannot log in")
        return _("Superuser") if user.is_superuser else _("Active")


class GroupFilter(Filter):
    orderings = {"name": (gettext_lazy("Name"), ["name"]), "newest": (gettext_lazy("Newest first"), ["-pk"])}

    q = search_field(gettext_lazy("Name"))

    def narrow(self, rows: QuerySet[Group]) -> QuerySet[Group]:
        return rows.filter(name__icontains=tidy(self.cleaned_data["q"]))


class GroupForm(EditForm):
    def clean_name(self) -> str:
        return _visible(self.cleaned_data["name"])


class DeleteGroups(Delete):
    permission = "auth.delete_group"

    def consequences(self, rows: Sequence[Group]) -> list[str]:
        members = User.objects.filter(groups__in=rows).distinct().count()
        return [_("Users who lose a group's permissions: %(count)s.") % {"count": members}] if members else []


class GroupPages(AccessPages, auth_admin.GroupAdmin):
    form = GroupForm
    filter_form = GroupFilter
    action_classes = (DeleteGroups,)
    list_display = ("name", "member_count")
    history_values = {"name": str, "permissions": _permission_name}

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """Ignores the address, so that no link can choose permissions."""
        return {}

    def related_links(self, request: HttpRequest, row: Group) -> list[Link]:
        return [Link(_("The group's users"), links.to("auth_user_changelist", group=row.pk))]

    @admin.display(description=gettext_lazy("users"))
    def member_count(self, group: Group) -> str:
        return links.anchor(group.user_set.count(), links.to("auth_user_changelist", group=group.pk))

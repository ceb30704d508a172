"""Django's pages for users and groups, with the rules that all our forms keep."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import UserChangeForm, UserCreationForm
from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay import languages
from relay.console.access import changes
from relay.console.display import links
from relay.console.frame.actions import NothingDone
from relay.console.frame.deleting import Delete
from relay.console.frame.editing import EditablePages, EditForm
from relay.text import is_visible

_NAMES = ("username", "first_name", "last_name", "email")
_FLAGS = ("is_active", "is_staff", "is_superuser")


def _visible(name: str) -> str:
    if not any(map(is_visible, name)):
        raise ValidationError(_("The name holds only invisible characters."))
    return name


def _are_the_last_superusers(users: Sequence[User]) -> bool:
    usable = set(User.objects.filter(**dict.fromkeys(_FLAGS, True)))
    return bool(usable) and usable <= set(users)


class _AuthPages(EditablePages):
    history_fields: Sequence[str]
    """The fields whose values History records. Django would only name them."""

    def construct_change_message(self, request: HttpRequest, form: Any, formsets: Any, add: bool = False) -> Any:
        if not isinstance(form, EditForm):  # Django's form for a password
            return super().construct_change_message(request, form, formsets, add)
        with languages.english():
            describe = changes.describe_addition if add else changes.describe_changes
            return describe(form, self.history_fields)


class NewUserForm(EditForm, UserCreationForm):  # type: ignore[type-arg]
    def clean_username(self) -> str:
        _visible(self.cleaned_data["username"])
        return super().clean_username()


class UserForm(EditForm, UserChangeForm):  # type: ignore[type-arg]
    def clean_username(self) -> str:
        return _visible(self.cleaned_data["username"])

    def clean(self) -> Any:
        unticked = [name for name in _FLAGS if not self.cleaned_data.get(name)]
        if unticked and _are_the_last_superusers([self.instance]):
            self.add_error(unticked[0], _("This is the only superuser who can log in. Make another one first."))
        return super().clean()


class DeleteUsers(Delete):
    permission = "auth.delete_user"

    def consequences(self, rows: Sequence[User]) -> list[str]:
        if self.request.user in rows:
            raise NothingDone(_("Nothing was deleted. You cannot delete the user that you are logged in as."))
        if _are_the_last_superusers(rows):
            raise NothingDone(_("Nothing was deleted, because no superuser would be left."))
        if authors := [user.username for user in rows if LogEntry.objects.filter(user=user).exists()]:
            problem = _("Nothing was deleted, because History would lose what %(names)s did. Untick “Active” instead.")
            raise NothingDone(problem % {"names": ", ".join(authors)})
        return []


class UserPages(_AuthPages, auth_admin.UserAdmin):  # type: ignore[type-arg]
    form, add_form = UserForm, NewUserForm
    add_form_template = None
    change_user_password_template = "console/password.html"
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "is_staff", "groups")}),)
    search_fields = _NAMES
    action_classes = (DeleteUsers,)
    list_display = ("username", "email", *_FLAGS, "last_login")
    readonly_fields = ("last_login", "date_joined")
    history_fields = (*_NAMES, *_FLAGS, "groups", "user_permissions")

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """Ticks staff status, which logging in needs. It ignores the address, so that no link can tick a group."""
        return {"is_staff": True}

    def has_add_permission(self, request: HttpRequest) -> bool:
        """Requires the permission to change users too, since whoever adds a user chooses that user's permissions."""
        return super().has_add_permission(request) and self.has_change_permission(request)


class GroupForm(EditForm):
    def clean_name(self) -> str:
        return _visible(self.cleaned_data["name"])


class DeleteGroups(Delete):
    permission = "auth.delete_group"

    def consequences(self, rows: Sequence[Group]) -> list[str]:
        members = User.objects.filter(groups__in=rows).distinct().count()
        return [_("Users who lose a group's permissions: %(count)s.") % {"count": members}] if members else []


class GroupPages(_AuthPages, auth_admin.GroupAdmin):
    form = GroupForm
    search_fields = ("name",)
    action_classes = (DeleteGroups,)
    list_display = ("name", "member_count")
    history_fields = ("name", "permissions")

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """Ignores the address, so that no link can choose permissions."""
        return {}

    @admin.display(description=gettext_lazy("users"))
    def member_count(self, group: Group) -> str:
        return links.anchor(group.user_set.count(), links.to("auth_user_changelist", groups__id__exact=group.pk))

"""How the pages of one model name its rows, address them and write their History. Actions need no more than this."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from django.contrib import admin
from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.contenttypes.models import ContentType
from django.http import HttpRequest
from django.urls import reverse
from django.utils.text import capfirst

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


class BasePages(admin.ModelAdmin):  # type: ignore[type-arg]
    refusals: ClassVar[tuple[type[Exception], ...]] = ()
    """Exceptions whose message is meant for the operator."""
    key_field: ClassVar[str] = "pk"
    """The field that names a row in addresses."""
    menu_name: ClassVar["StrOrPromise"] = ""
    """The name of the list, if it is not the model's plural name."""

    def describe(self, row: Any) -> str:
        """Names a row in a question, so that it cannot be taken for another."""
        return str(row)

    def list_title(self) -> str:
        return str(capfirst(self.menu_name or self.opts.verbose_name_plural))

    def permission_to(self, verb: str) -> str:
        return f"{self.opts.app_label}.{verb}_{self.opts.model_name}"

    def url_name(self, page: str) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_{page}"

    def url(self, page: str, *args: object) -> str:
        return reverse(f"admin:{self.url_name(page)}", args=args)

    def list_url(self) -> str:
        return self.url("changelist")

    def page_url(self, key: object) -> str:
        return self.url("change", key)

    def record(self, request: HttpRequest, objects: Iterable[tuple[object, str]], message: str) -> None:
        """Adds a line to History for each object, which is given as its key and its name."""
        kind = ContentType.objects.get_for_model(self.model)
        common = {"user_id": request.user.pk, "content_type": kind, "action_flag": CHANGE, "change_message": message}
        LogEntry.objects.bulk_create(
            LogEntry(object_id=str(key), object_repr=name[:200], **common) for key, name in objects
        )

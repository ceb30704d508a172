"""The host's error rows, which customers read too. Nobody can change them here."""

from django import forms
from django.contrib import admin
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from relay.console.frame.filters import (
    ANY,
    PAGE_SIZE,
    Filter,
    ParsedField,
    choice_field,
    end_time_field,
    parse_source_row,
    time_field,
)
from relay.console.frame.responses import show
from relay.lme.admin.pages import HostPages, parse_bot
from relay.lme.error_log import error_csv, error_search, explanations
from relay.lme.host import unknown
from relay.lme.models import ErrorRow


class ErrorFilter(Filter):
    bot = ParsedField(parse_bot, gettext_lazy("Bot"), "12")
    row = ParsedField(parse_source_row, gettext_lazy("Source row"))
    channel = forms.TypedChoiceField(
        label=gettext_lazy("Channel"), choices=[ANY, *error_search.CHANNELS.items()], coerce=int, required=False
    )
    code = choice_field(gettext_lazy("Code"), lambda: [(code, code) for code in explanations.CODES])
    since = time_field(gettext_lazy("From"))
    until = end_time_field()

    def query(self) -> error_search.ErrorQuery:
        return error_search.ErrorQuery(**self.chosen("bot", "row", "channel", "code", "since", "until"))


@admin.register(ErrorRow)
class ErrorPages(HostPages):
    extra_pages = {"export": "lme.export_errorrow"}
    menu_name = gettext_lazy("Errors")

    def list_page(self, request: HttpRequest) -> HttpResponse:
        form = ErrorFilter(request.GET)
        if not form.is_valid():
            return show(request, "lme/errors.html", self.list_title(), form=form)
        query = form.query()
        search = query.search()
        page = search.page(form.cleaned_data["before"], PAGE_SIZE)
        rows = error_search.load(page.ids)
        context = {"form": form, "query": query, "search": search, "page": page, "errors": rows}
        if query.bot is not None and not rows:
            context["unknown"] = unknown.bot(query.bot)
        return show(request, "lme/errors.html", self.list_title(), **context)

    def object_page(self, request: HttpRequest, number: int) -> HttpResponse:
        if not (errors := error_search.load([number])):
            raise Http404
        return show(request, "lme/error.html", _("Error %(id)s") % {"id": number}, pages=self, errors=errors)

    def export(self, request: HttpRequest) -> HttpResponseBase:
        form = ErrorFilter(request.GET)
        if not form.is_valid():
            return show(request, "lme/errors.html", self.list_title(), form=form)
        parts = error_csv.parts(form.query().export())
        disposition = {"Content-Disposition": 'attachment; filename="errors.csv"'}
        return StreamingHttpResponse(parts, content_type="text/csv; charset=utf-8", headers=disposition)

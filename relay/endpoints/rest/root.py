"""An API as a whole: its URLs, its errors and its OpenAPI page."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import URLPattern, URLResolver, get_script_prefix, path
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.openapi.docs import DocsBase

from relay.endpoints.errors import Refusal
from relay.endpoints.rest import failures, shortcut
from relay.endpoints.rest.bodies import ExactParser
from relay.endpoints.rest.failures import HttpRefusal

View = Callable[..., HttpResponse]

# No cookie is read, so a page can do only what the token that it holds allows.
_CORS = {"Access-Control-Allow-Origin": "*", "Access-Control-Expose-Headers": "Retry-After"}
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "*",
    "Access-Control-Allow-Headers": "Authorization, *",
    "Access-Control-Max-Age": "600",
}


class DocsPage(DocsBase):
    """Serves the OpenAPI page from our own static files.

    django-ninja's page uses a CDN unless it is an installed app, which every worker would then import.
    """

    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        options = {"url": self.get_openapi_url(api, kwargs), "deepLinking": True, "validatorUrl": None}
        return render(request, "endpoints/openapi.html", {"title": api.title, "options": options})


class Api(NinjaAPI):
    """`write_error` gives the status and the body for a refusal. Svix's protocol can also be called from any page."""

    def __init__(
        self,
        prefix: str,
        write_error: Callable[[HttpRequest, Refusal], tuple[int, Any]],
        *,
        is_svix: bool = False,
        **options: Any,
    ) -> None:
        options |= {"openapi_url": f"{prefix}/openapi.json", "docs_url": f"{prefix}/docs"}
        super().__init__(version="1", docs=DocsPage(), parser=ExactParser(), **options)
        self._prefix, self._write_error, self._is_svix = prefix, write_error, is_svix
        for kind in (Exception, HttpError, ValidationError):
            self.add_exception_handler(kind, self._refuse)

    def get_root_path(self, path_params: dict[str, Any]) -> str:
        """Returns the site's prefix. django-ninja would ask a view of its own at `/`, which the site needs."""
        return get_script_prefix()

    def url_resolver(self) -> URLResolver:
        """Serves every route with and without a trailing slash, since many clients follow a redirect badly."""
        patterns, app_name, namespace = self.urls
        own = [each for each in patterns if isinstance(each, URLPattern) and each.name != "api-root"]
        routes: list[URLPattern | URLResolver] = []
        # A name may hold slashes. It would take in the rest of a longer route, or the trailing slash.
        for route in sorted(own, key=lambda each: str(each.pattern).count("/"), reverse=True):
            view = self._served(route.callback)
            routes += [path(f"{route.pattern}/", view), URLPattern(route.pattern, view, name=route.name)]
        routes.append(path(f"{self._prefix[1:]}/<path:rest>", self._served(self._no_such_route)))
        return path("", (routes, app_name, namespace))

    def _served(self, view: View) -> View:
        """Wraps a path's view. django-ninja refuses a method in plain text, and calls no handler for that."""

        @csrf_exempt
        def serve(request: HttpRequest, **arguments: Any) -> HttpResponse:
            if self._is_svix and request.method == "OPTIONS":
                return HttpResponse(status=204, headers=_CORS | _PREFLIGHT)
            response = view(request, **{name: shortcut.with_slashes(value) for name, value in arguments.items()})
            if response.status_code == 405:
                response = self._refuse_method(request, response["Allow"])
            for name, value in {"Cache-Control": "no-store", **(_CORS if self._is_svix else {})}.items():
                response[name] = value
            return response

        return serve

    def _refuse_method(self, request: HttpRequest, allowed: str) -> HttpResponse:
        ends_with_name = request.resolver_match and request.resolver_match.route.rstrip("/").endswith(">")
        if request.method == "POST" and ends_with_name and self._is_svix:
            # One of Svix's other routes, such as /msg/bulk-expunge, looks like the path of a single item.
            return self._no_such_route(request)
        message = f"This method is not supported. The path takes {allowed}"
        return self._refuse(request, HttpRefusal(405, "method_not_allowed", message, {"Allow": allowed}))

    def _no_such_route(self, request: HttpRequest, rest: str = "") -> HttpResponse:
        message = f"This route is not supported. {self._prefix}/docs lists those that are"
        return self._refuse(request, HttpRefusal(404, "not_found", message))

    def _refuse(self, request: HttpRequest, error: Any) -> HttpResponse:
        refusal = failures.as_refusal(request, error)
        status, body = self._write_error(request, refusal)
        return JsonResponse(body, status=status, headers=refusal.headers)

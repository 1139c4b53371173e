"""Builds the ASGI app from the routes and the guard."""

from collections.abc import Collection

from starlette.routing import BaseRoute, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from byheart.app import App
from byheart.locales import Language
from byheart.web import metrics, pages, rest, sign_in, store_api, transfers
from byheart.web.guard import Guard
from byheart.web.mcp import McpEndpoint
from byheart.web.requests import Site


def all_routes() -> list[BaseRoute]:
    return [
        *rest.ROUTES,
        *rest.OPENAPI_ROUTES,
        *store_api.ROUTES,
        *metrics.ROUTES,
        *sign_in.ROUTES,
        *transfers.ROUTES,
        *pages.LOCALE_ROUTES,
        *pages.ROUTES,
    ]


def build_app(app: App, hosts: Collection[str] = (), language: Language | None = None) -> ASGIApp:
    """`hosts` are the host names that it accepts, besides those of loopback."""
    mcp = McpEndpoint(language)
    router = Router(
        [mcp.route, mcp.route_with_slash, *all_routes()],
        redirect_slashes=False,
        lifespan=lambda _: mcp.manager.run(),
    )

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = router  # so that it raises for an unknown path, and the guard answers
        await router(scope, receive, send)

    return Guard(route, Site(app), hosts)

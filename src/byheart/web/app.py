"""Puts the routes behind the guard."""

from collections.abc import Callable, Collection
from importlib import import_module

from starlette.routing import BaseRoute, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from byheart.locales import Language
from byheart.memory.engine import Engine
from byheart.web.calls import Site
from byheart.web.guard import Guard
from byheart.web.tools import McpEndpoint

MODULES = (
    "rest",
    "storing",
    "watching",
    "openapi",
    "signing_in",
    "transfers",
    "languages",
    "pages",
)
"""The modules of this package that have `ROUTES`."""


def all_routes() -> list[BaseRoute]:
    return [route for name in MODULES for route in import_module(f"byheart.web.{name}").ROUTES]


def build_app(
    engine: Callable[[], Engine], hosts: Collection[str] = (), language: Language | None = None
) -> ASGIApp:
    """`hosts` are the names that it goes by, besides those of loopback."""
    mcp = McpEndpoint(language)
    router = Router(
        [mcp.route, *all_routes()], redirect_slashes=False, lifespan=lambda _: mcp.manager.run()
    )

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = router  # so that it raises for an unknown path, and the guard answers
        await router(scope, receive, send)

    return Guard(route, Site(engine), hosts)

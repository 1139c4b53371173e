"""Middleware that checks the host, the origin and credentials, except on the public routes."""

import re
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from byheart.auth.credentials import NotSignedIn
from byheart.auth.logins import Identity
from byheart.web.errors import Foreign, error_response
from byheart.web.requests import Site

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
PUBLIC = frozenset({"/", "/health", "/auth/login"})
FILES = ("/static/", "/locales/")
OPTIONAL = "/auth/session"

_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?", re.A)
_HEADERS = {
    b"content-security-policy": b"default-src 'none'; frame-ancestors 'none'",
    b"cache-control": b"no-store",
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"no-referrer",
    b"cross-origin-opener-policy": b"same-origin",
    b"cross-origin-resource-policy": b"same-origin",
}
"""Unless the route sets its own."""


def host_name(authority: str) -> str | None:
    """The host without its port, which a forwarded port or a container changes."""
    found = _HOST.fullmatch(authority.lower())
    return found and found[1]


class Guard:
    def __init__(self, app: ASGIApp, site: Site, hosts: Collection[str]) -> None:
        self._app = app
        self._site = site
        self._hosts = {*LOOPBACK, *hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        begun, identity = False, None

        async def send_with_headers(message: Message) -> None:
            nonlocal begun
            if message["type"] == "http.response.start":
                begun, own = True, message.get("headers", [])
                message["headers"] = [*(_HEADERS | dict(own)).items()]
            await send(message)

        try:
            headers = Headers(scope=scope)
            self._check_source(headers)
            identity = await self._identify(scope["path"], headers)
            scope.update({"byheart.site": self._site, "byheart.identity": identity})
            await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            return None
        except Exception as error:
            if begun:  # a broken connection is the only way left to say so
                raise
            caller = identity.caller if identity else None
            answer = error_response(error, f"{scope['path']!r:.100}", caller)
            await answer(scope, receive, send_with_headers)

    def _check_source(self, headers: Headers) -> None:
        host = ",".join(headers.getlist("host")).lower()
        if host_name(host) not in self._hosts:
            raise Foreign(
                "The header `Host` has a name that this server does not accept. "
                "Start the server with `--host` and that name."
            )
        # Another port of this host is another site.
        if {*headers.getlist("origin")} - {f"http://{host}", f"https://{host}"}:
            raise Foreign(
                "The header `Origin` is that of another site, whose pages may not use this server."
            )

    async def _identify(self, path: str, headers: Headers) -> Identity | None:
        if path in PUBLIC or path.startswith(FILES):
            return None
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        try:
            if scheme.lower() != "bearer":
                raise NotSignedIn("Send a token in the header `Authorization: Bearer TOKEN`.")
            return await self._site.work(
                "identify", lambda services: services.logins.identify(secret.strip())
            )
        except NotSignedIn:
            if path == OPTIONAL:
                return None
            raise

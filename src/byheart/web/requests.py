"""What a route works with: the request's body, the caller, and threads to run on."""

import json
import zoneinfo
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, TypeVar

import anyio
import anyio.to_thread
from starlette.requests import Request

from byheart import limits
from byheart.app import App, Services
from byheart.auth.logins import Identity
from byheart.errors import InvalidInput
from byheart.memory.context import Caller, Context
from byheart.operations.registry import Operation, Result
from byheart.relay.screening import is_too_deep
from byheart.web.errors import TooLarge


async def read_bytes(request: Request, limit: int = limits.REQUEST_BYTES) -> bytes:
    """Stops reading at the limit, also when the body is chunked."""
    past = int(request.headers.get("content-length", 0)) > limit
    body = bytearray()
    if not past:
        async for chunk in request.stream():
            body += chunk
            if past := len(body) > limit:
                break
    if past:
        size = f"{limit / 1e6:g} MB" if limit >= 1e6 else f"{limit / 1e3:g} KB"
        raise TooLarge(f"The request is past the limit of {size}. Send less at a time.")
    return bytes(body)


async def read_json(request: Request, limit: int = limits.REQUEST_BYTES) -> dict[str, Any]:
    return parse_object(await read_bytes(request, limit))


def parse_object(body: bytes) -> dict[str, Any]:
    """An empty body is an empty object."""
    too_deep = InvalidInput(f"The request is nested past the limit of {limits.JSON_DEPTH} levels.")
    try:
        value = json.loads(body or b"{}")
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InvalidInput(f"The body is not JSON in UTF-8: {error}. Correct it.") from None
    if is_too_deep(body, value):
        raise too_deep
    if not isinstance(value, dict):
        raise InvalidInput("The body should be one JSON object. Send the arguments by name.")
    return value


T = TypeVar("T")
Lane = Literal["identify", "read", "write", "slow", "password"]

THREADS: dict[Lane, int] = {"identify": 4, "read": 2, "write": 4, "slow": 8, "password": 1}
"""Calls wait their turn in a lane: more threads would only fight for the interpreter, and a flush
to disk or a long run never holds up a recall. One password hash takes 64 MB."""


class Site:
    """What all requests to one app share."""

    def __init__(self, app: App) -> None:
        self.app = app
        self._lanes = {lane: anyio.CapacityLimiter(count) for lane, count in THREADS.items()}

    async def work(self, lane: Lane, job: Callable[[Services], T]) -> T:
        return await anyio.to_thread.run_sync(
            lambda: job(self.app.services), limiter=self._lanes[lane]
        )

    async def run(self, operation: Operation, caller: Caller, given: Mapping[str, Any]) -> Result:
        lane: Lane = "slow" if operation.slow else "read" if operation.read_only else "write"
        return await self.work(lane, lambda _: operation.run(self.app, caller, given))


def site_of(request: Request) -> Site:
    site: Site = request.scope["byheart.site"]
    return site


def identity_of(request: Request) -> Identity:
    identity: Identity = request.scope["byheart.identity"]
    return identity


def option(request: Request, name: str) -> str | None:
    """From the query, or else the header `X-` and its name."""
    if value := request.query_params.get(name):
        return value
    header = request.headers.get(f"x-{name.replace('_', '-')}", "")
    return header.encode("latin-1").decode(errors="replace") or None


def caller_of(request: Request) -> Caller:
    """The credentials' caller, in the project and time zone that the request names."""
    caller, project = identity_of(request).caller, option(request, "project")
    if not project and caller.allowed_projects and len(caller.allowed_projects) == 1:
        (project,) = caller.allowed_projects
    caller = replace(caller, project=project)
    if name := option(request, "time_zone"):
        try:
            return replace(caller, zone=zoneinfo.ZoneInfo(name))
        except (ValueError, OSError, LookupError):
            raise InvalidInput(
                "The zone in `X-Time-Zone` is unknown. Send a name like Europe/Paris."
            ) from None
    return caller


async def in_context(
    request: Request,
    job: Callable[[Context], T],
    lane: Lane = "slow",
    *,
    writes: bool | None = None,
) -> T:
    """Run `job` on a thread, as the request's caller. `writes` is as in `App.call`."""
    caller, site = caller_of(request), site_of(request)

    def run(_: Services) -> T:
        with site.app.call(caller, writes=writes, slow=True) as context:
            return job(context)

    return await site.work(lane, run)

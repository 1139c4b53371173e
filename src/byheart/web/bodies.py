"""Reads a request's body within the stated limits."""

import json
from typing import Any

from starlette.requests import Request

from byheart import limits
from byheart.errors import InvalidInput
from byheart.relay.screening import is_too_deep
from byheart.web.refusals import TooLarge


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

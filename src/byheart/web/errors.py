"""Each failure's status and code, and its JSON body."""

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from byheart import errors
from byheart.auth.credentials import NotSignedIn, TooManyAttempts
from byheart.memory.context import Caller
from byheart.operations.registry import failure_text


class Foreign(errors.ByheartError):
    """The request is meant for another host, or comes from another site's page."""


class TooLarge(errors.InvalidInput):
    """The body is past its limit."""


_KINDS: dict[type[Exception], tuple[int, str]] = {
    TooLarge: (413, "too_large"),
    errors.InvalidInput: (400, "invalid_input"),
    NotSignedIn: (401, "not_signed_in"),
    Foreign: (403, "foreign"),
    errors.NotAllowed: (403, "not_allowed"),
    errors.NotFound: (404, "not_found"),
    errors.Conflict: (409, "conflict"),
    errors.EditConflict: (409, "edit_conflict"),
    TooManyAttempts: (429, "too_many_attempts"),
    errors.StoreError: (503, "store_unavailable"),
    errors.ModelUnavailable: (503, "model_unavailable"),
    errors.ByheartError: (400, "failed"),
    Exception: (500, "internal"),
}
"""The first that matches applies."""


def error_response(error: Exception, what: str, caller: Caller | None) -> JSONResponse:
    headers: dict[str, str] = {}
    if isinstance(error, HTTPException):
        status, code = error.status_code, error.detail.lower().replace(" ", "_")
        message = f"{error.detail}. The routes are listed in /openapi.json."
        headers |= error.headers or {}
    elif isinstance(error, errors.CursorLost):  # the store is well, and its client knows what to do
        status, code = 410, "cursor_lost"
        message = "The cursor is not of this store, or not of these rights. Read from the start."
    else:
        status, code = next(answer for kind, answer in _KINDS.items() if isinstance(error, kind))
        message = failure_text(error, what, discreet=not (caller and caller.sees_paths))
    if isinstance(error, NotSignedIn):
        headers["WWW-Authenticate"] = "Bearer"
    if isinstance(error, TooManyAttempts):
        headers["Retry-After"] = str(error.seconds)
    # A message may quote a lone surrogate.
    body = {"code": code, "message": message.encode(errors="backslashreplace").decode()}
    details = {"conflicts": error.conflicts} if isinstance(error, errors.EditConflict) else {}
    return JSONResponse({"error": {**body, **details}}, status, headers)

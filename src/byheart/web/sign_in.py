"""The routes under /auth: signing in and out, and the password."""

from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

import byheart
from byheart.app import Services
from byheart.auth.credentials import network_of
from byheart.auth.logins import Identity
from byheart.errors import InvalidInput, NotAllowed
from byheart.operations.arguments import Arguments, parse
from byheart.web.requests import Lane, identity_of, read_json, site_of

BODY_BYTES = 16_000


class Offer(Arguments):
    code: str | None = None
    password: str | None = None
    token: str | None = None


class PasswordChange(Arguments):
    current: str | None = None
    new: str


async def login(request: Request) -> Response:
    """Trade a `code`, `password` or `token` for a session, which is sent as a bearer token."""
    offer = Offer.model_validate(parse(Offer, await read_json(request, BODY_BYTES)))
    if len(offer.model_fields_set) != 1:
        raise InvalidInput("Give one of `code`, `password` and `token`.")

    def sign_in(services: Services) -> dict[str, Any]:
        logins = services.logins
        if offer.password is not None:
            secret = logins.with_password(offer.password, _address(request))
        elif offer.token is not None:
            secret = logins.with_token(offer.token.strip())
        else:
            secret = logins.with_code(offer.code or "")
        return {"session": secret, **_describe_session(services, logins.identify(secret))}

    lane: Lane = "write" if offer.password is None else "password"
    return JSONResponse(await site_of(request).work(lane, sign_in))


async def session(request: Request) -> Response:
    """Who is signed in, and with which rights."""
    identity = identity_of(request)
    return JSONResponse(
        await site_of(request).work("read", lambda services: _describe_session(services, identity))
    )


async def logout(request: Request) -> Response:
    """End this session."""
    if not (secret := identity_of(request).session):
        raise InvalidInput("This is a token, not a session. Use `byheart token revoke`.")
    await site_of(request).work("write", lambda services: services.logins.end(secret))
    return JSONResponse({"signed_in": False})


async def password(request: Request) -> Response:
    """Set the operator's password, from `current` and `new`."""
    identity = identity_of(request)
    if not identity.caller.operator:
        raise NotAllowed("The password is the server operator's. Sign in with `byheart web`.")
    change = PasswordChange.model_validate(
        parse(PasswordChange, await read_json(request, BODY_BYTES))
    )

    def apply(services: Services) -> dict[str, Any]:
        passwords = services.logins.passwords
        asked = _needs_current(services, identity)
        if asked and not passwords.verify(change.current or "", _address(request)):
            raise NotAllowed(
                "The password in `current` is wrong. If it is lost, sign in with `byheart web`."
            )
        services.logins.after_new_password(identity, passwords.change(change.new))
        return _describe_session(services, identity)

    return JSONResponse(await site_of(request).work("password", apply))


def _needs_current(services: Services, identity: Identity) -> bool:
    """A link is how the operator gets past a forgotten password."""
    return identity.via != "link" and services.logins.passwords.stored() is not None


def _describe_session(services: Services, identity: Identity | None) -> dict[str, Any]:
    known = {"signed_in": bool(identity), "password_set": bool(services.logins.passwords.stored())}
    if identity is None:
        return known
    caller = identity.caller
    return known | {
        "owner": caller.owner,
        "via": identity.via,
        "token_name": identity.token_name,
        "operator": caller.operator,
        "may_write": caller.may_write,
        "projects": None if caller.allowed_projects is None else sorted(caller.allowed_projects),
        "needs_current_password": _needs_current(services, identity),
        "version": byheart.__version__,
    }


def _address(request: Request) -> str:
    return network_of(request.client.host) if request.client else ""


ROUTES = [
    Route("/auth/login", login, methods=["POST"]),
    Route("/auth/session", session),
    Route("/auth/logout", logout, methods=["POST"]),
    Route("/auth/password", password, methods=["POST"]),
]

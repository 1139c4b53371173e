"""Identifies a caller by bearer secret, and keeps the dashboard's sessions and one-time codes.

A session is a bearer secret too, never a cookie: a browser sends a host's cookies to every port.
"""

import hmac
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from byheart.auth.credentials import (
    NotSignedIn,
    Passwords,
    Tokens,
    digest,
    open_keyrings,
)
from byheart.domain.records import Body
from byheart.errors import Conflict
from byheart.memory.context import Caller
from byheart.memory.engine import Engine

SESSION, CODE = "login", "code"
SESSION_PREFIX = "bhs_"
SESSION_LIFE = timedelta(days=30)
CODE_LIFE = timedelta(minutes=5)
PRUNE_EVERY = timedelta(hours=1)

Via = Literal["link", "password", "token"]


class Expiring(Body):
    owner: str
    expires_at: datetime


class LoginSession(Expiring):
    via: Via
    token: str | None = None
    """The digest of the named token that it rests on."""
    proof: str = ""
    """Ties it to the password or the server's token of the time, so that a change ends it."""


@dataclass(frozen=True)
class Identity:
    caller: Caller
    via: Via
    token_name: str | None = None
    session: str | None = None
    """The secret, where the request came with a session."""


class Logins:
    """Every answer is read from the keyring, so that a revocation holds at once."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        own, common = open_keyrings(engine)
        # A person's own dashboard must open while their team's database is down.
        self._keyring = common if engine.everyone else own
        self._codes = own
        self.tokens = Tokens(common)
        self.passwords = Passwords(engine, self._keyring)
        self._owner = engine.settings.owner
        token = engine.settings.server_token
        self._server_token = digest(token.get_secret_value()) if token else None
        self._pruned_at: datetime | None = None

    def identify(self, secret: str) -> Identity:
        is_session = secret.startswith(SESSION_PREFIX)
        if identity := self._by_session(secret) if is_session else self._by_token(digest(secret)):
            return identity
        raise NotSignedIn("The token is unknown, revoked or expired. Sign in, or ask for another.")

    def new_code(self) -> str:
        code, until = secrets.token_urlsafe(24), self._keyring.now + CODE_LIFE
        self._codes.put(CODE, digest(code), Expiring(owner=self._owner, expires_at=until))
        return code

    def with_code(self, code: str) -> str:
        found = self._codes.get(CODE, digest(code), Expiring)
        try:
            unused = self._codes.remove(CODE, digest(code))
        except Conflict:
            unused = False
        if not (found and unused and self._is_valid(found)):
            raise NotSignedIn("This link has been used or has expired. Run `byheart web` again.")
        return self._open("link")

    def with_password(self, password: str, address: str) -> str:
        if not (stored := self.passwords.verify(password, address)):
            raise NotSignedIn("The password is wrong. Try again, or run `byheart web` for a link.")
        return self._open("password", basis=stored)

    def with_token(self, secret: str) -> str:
        key = digest(secret)
        if not (identity := self._by_token(key)):
            raise NotSignedIn("The token is unknown or revoked. Ask for another.")
        return self._open("token", token=key) if identity.token_name else self._open("token", key)

    def end(self, secret: str) -> None:
        self._keyring.remove(SESSION, digest(secret))

    def after_new_password(self, kept: Identity, hashed: str) -> None:
        """Ends the operator's other sessions, and keeps the one that made the change."""
        for key, session in self._keyring.all(SESSION, LoginSession).items():
            if kept.session and key == digest(kept.session):
                if session.via == "password":
                    proof = {"proof": digest(kept.session, hashed)}
                    self._keyring.put(SESSION, key, session.model_copy(update=proof))
            elif session.token is None and session.owner == self._owner:
                self._keyring.remove(SESSION, key)

    def _open(self, via: Via, basis: str = "", token: str | None = None) -> str:
        secret, until = SESSION_PREFIX + secrets.token_hex(24), self._keyring.now + SESSION_LIFE
        proof = digest(secret, basis)
        session = LoginSession(
            owner=self._owner, expires_at=until, via=via, token=token, proof=proof
        )
        self._keyring.put(SESSION, digest(secret), session)
        self._prune()
        return secret

    def _prune(self) -> None:
        """Remove old sessions, but not at each sign-in, since that reads every session."""
        now = self._keyring.now
        if self._pruned_at and now - self._pruned_at < PRUNE_EVERY:
            return
        self._pruned_at = now
        for keyring, kind in ((self._keyring, SESSION), (self._codes, CODE)):
            grants = keyring.all(kind, Expiring).items()
            with suppress(Conflict):  # another server is doing it
                keyring.remove(kind, *(key for key, grant in grants if grant.expires_at <= now))

    def _by_token(self, key: str) -> Identity | None:
        if self._server_token and hmac.compare_digest(key, self._server_token):
            return Identity(self._restrict(Caller(self._owner)), "token")
        if self._engine.mirror and not self._engine.everyone:  # it holds one person's spaces
            return None
        token = self.tokens.with_digest(key)
        return Identity(self._restrict(token.caller()), "token", token.name) if token else None

    def _restrict(self, caller: Caller) -> Caller:
        confined = self._engine.privacy.confined_projects()
        return replace(caller, sees_paths=False, closed_projects=frozenset(confined))

    def _by_session(self, secret: str) -> Identity | None:
        session = self._keyring.get(SESSION, digest(secret), LoginSession)
        if session is None:
            return None
        if session.token:
            named = session.expires_at > self._keyring.now and self._by_token(session.token)
            return Identity(named.caller, "token", named.token_name, secret) if named else None
        basis = self._basis(session.via)
        if basis is None or not self._is_valid(session) or session.proof != digest(secret, basis):
            return None
        caller = Caller(self._owner, reads_checkouts=session.via != "token")
        caller = self._restrict(caller) if session.via == "token" else caller
        return Identity(caller, session.via, session=secret)

    def _basis(self, via: Via) -> str | None:
        if via == "password":
            return self.passwords.stored()
        return self._server_token if via == "token" else ""

    def _is_valid(self, grant: Expiring) -> bool:
        return grant.owner == self._owner and grant.expires_at > self._keyring.now

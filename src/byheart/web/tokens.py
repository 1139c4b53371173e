"""Named bearer tokens: each has an owner, and may be limited to projects and to reading."""

import re
import secrets
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from byheart.errors import InvalidInput, NotFound
from byheart.memory.context import Caller, Context
from byheart.memory.engine import Engine
from byheart.projects import Projects
from byheart.projects.names import is_path
from byheart.records import ANYONE, Body
from byheart.web.keyring import common_keyring, digest

KIND = "token"
PREFIX = "bht_"
SHORTEST = 24

_NAME = re.compile(r"\w[\w.@+-]{0,99}")
_BEARER = re.compile(r"[A-Za-z0-9._~+/=-]{1,500}")


class Token(Body):
    name: str
    owner: str
    may_write: bool
    projects: tuple[str, ...] | None
    """Ids. None allows all."""
    created_at: datetime

    def caller(self) -> Caller:
        allowed = None if self.projects is None else frozenset(self.projects)
        return Caller(
            self.owner,
            may_write=self.may_write,
            allowed_projects=allowed,
            operator=False,
        )


class Tokens:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._keyring = engine.part(common_keyring)

    def create(
        self, name: str, *, owner: str | None, projects: Sequence[str], may_write: bool
    ) -> tuple[str, Token]:
        """The secret, which is never shown again. `projects` are folders, names or ids."""
        if not _NAME.fullmatch(name):
            raise InvalidInput("name: use up to 100 letters, digits and . _ @ + -, such as ana.")
        if owner is not None and not (0 < len(owner) <= 100 and owner.isprintable()):
            raise InvalidInput("owner: use 1 to 100 printable characters.")
        if any(token.name.casefold() == name.casefold() for token in self.all()):
            raise InvalidInput(f"name: there is a token `{name}`. Revoke it, or use another name.")
        token = Token(
            name=name,
            owner=owner or name,
            may_write=may_write,
            projects=tuple(dict.fromkeys(map(self._project_id, projects))) or None,
            created_at=self._keyring.now,
        )
        secret = PREFIX + secrets.token_hex(24)
        self._keyring.put(KIND, digest(secret), token)
        return secret, token

    def all(self) -> list[Token]:
        return sorted(self._keyring.all(KIND, Token).values(), key=lambda token: token.name)

    def with_digest(self, key: str) -> Token | None:
        return self._keyring.get(KIND, key, Token)

    def revoke(self, name: str) -> None:
        tokens = self._keyring.all(KIND, Token).items()
        keys = [key for key, token in tokens if token.name.casefold() == name.casefold()]
        if not keys:
            raise NotFound(f"name: there is no token {name!r:.110}. See `byheart token list`.")
        for key in keys:
            self._keyring.remove(KIND, key)

    def _project_id(self, named: str) -> str:
        """One that is new waits for the first checkout of that name, whoever has it."""
        engine, folder = self._engine, Path.cwd()
        if not is_path(named):
            Projects(engine.store, ANYONE).resolve(named, create=True)
        return Context(engine, Caller(engine.settings.owner, folder, named)).require_project().id


def refuse_weak(token: str) -> None:
    """Tokens are checked at full speed, so a chosen one must be beyond guessing."""
    repeats = token in (token + token)[1:-1]
    if len(token) < SHORTEST or len(set(token)) < 8 or repeats or not _BEARER.fullmatch(token):
        raise InvalidInput(
            f"token: should be {SHORTEST} to 500 random letters, digits or . _ ~ + / = -. "
            "Make one with `openssl rand -hex 24`, or use `byheart token create`."
        )

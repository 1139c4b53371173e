"""Tokens, sessions and the operator's password. Of a secret, only a hash is ever stored."""

import hashlib
import ipaddress
import math
import re
import secrets
import threading
import time
import unicodedata
from collections.abc import Callable, Sequence
from datetime import datetime

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from byheart.domain.records import ACCESS, ANYONE, B, Body, Record
from byheart.errors import ByheartError, InvalidInput, NotFound
from byheart.memory.context import Caller, Context
from byheart.memory.engine import Engine
from byheart.projects import Projects
from byheart.projects.names import is_path
from byheart.stores import open_store, sqlite_path
from byheart.stores.merge import every_record


class NotSignedIn(ByheartError):
    """The credentials are missing or not valid."""


class TooManyAttempts(ByheartError):
    def __init__(self, seconds: int) -> None:
        super().__init__(
            f"Too many wrong passwords. Wait {seconds} s, or run `byheart web` for a link."
        )
        self.seconds = seconds


def digest(*secrets: str) -> str:
    """Enough for a long random secret. A password needs a slow hash."""
    return hashlib.sha256("\0".join(secrets).encode(errors="replace")).hexdigest()


def open_keyrings(engine: Engine) -> tuple["Keyring", "Keyring"]:
    """This machine's own keyring, and the one that all servers of the store have in common.

    The first is a file that backups leave out, so that a restore never brings a revoked token
    back. The second is asked directly, never through a mirror.
    """
    store, path = engine.settings.store, sqlite_path(engine.settings.store)
    own = Keyring(engine, f"{path}-access" if path else str(engine.settings.home / "access.db"))
    is_database = not (path or store.casefold().startswith("http"))  # a server has its own
    return own, Keyring(engine, store) if is_database else own


class Keyring:
    """Credentials in a store, by kind and key."""

    def __init__(self, engine: Engine, location: str) -> None:
        self._engine = engine
        self._store = open_store(location)
        engine.on_close(self._store.close)

    @property
    def now(self) -> datetime:
        return self._engine.clock()

    def get(self, kind: str, key: str, model: type[B]) -> B | None:
        record = self._record(kind, key)
        return record.read(model) if record and not record.erased else None

    def all(self, kind: str, model: type[B]) -> dict[str, B]:
        records = every_record(self._store, space=ACCESS, kinds=(kind,))
        return {
            record.id.partition(":")[2]: record.read(model)
            for record in records
            if not record.erased
        }

    def put(self, kind: str, key: str, body: Body) -> None:
        stored = self._record(kind, key)
        new = Record.create(f"{kind}:{key}", kind, ACCESS, "", body)
        self._store.write([stored.revised(body) if stored else new])

    def remove(self, kind: str, *keys: str) -> bool:
        """Returns whether any was there. Of two at once, one gets False or a Conflict."""
        found = self._store.get([f"{kind}:{key}" for key in keys]).values()
        if ended := [old.tombstone() for old in found if old.space == ACCESS and not old.erased]:
            self._store.write(ended)
        return bool(ended)

    def _record(self, kind: str, key: str) -> Record | None:
        record = self._store.get([id := f"{kind}:{key}"]).get(id)
        return record if record and record.space == ACCESS else None


PASSWORD_KIND = "password"
SHORTEST, LONGEST = 10, 1000
FREE_ATTEMPTS = 5
LONGEST_WAIT_SECONDS = 300
ADDRESSES_KEPT = 4096


class Password(Body):
    hash: str


def network_of(address: str) -> str:
    """One IPv6 machine chooses its address freely within a /64."""
    return (
        str(ipaddress.ip_network(f"{address.partition('%')[0]}/64", False))
        if ":" in address
        else address
    )


class Throttle:
    """After a few failures, an address waits twice as long with each further one."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._failures: dict[str, tuple[int, float]] = {}

    def attempt(self, address: str) -> None:
        """Counts as a failure until `forgive`, so that guesses sent together gain nothing."""
        with self._lock:
            count, free_at = self._failures.get(address, (0, -math.inf))
            if (left := free_at - self._clock()) > 0:
                raise TooManyAttempts(math.ceil(left))
            over = count + 1 - FREE_ATTEMPTS
            wait = 0 if over < 0 else min(2 ** min(over + 1, 16), LONGEST_WAIT_SECONDS)
            self._failures.pop(address, None)
            self._failures[address] = count + 1, self._clock() + wait
            if len(self._failures) > ADDRESSES_KEPT:
                del self._failures[next(iter(self._failures))]

    def forgive(self, address: str) -> None:
        with self._lock:
            self._failures.pop(address, None)


class Passwords:
    def __init__(self, engine: Engine, keyring: Keyring) -> None:
        self._keyring = keyring
        self._key = digest(engine.settings.owner)
        self._hasher = PasswordHasher()
        self._throttle = Throttle(lambda: engine.clock().timestamp())

    def stored(self) -> str | None:
        password = self._keyring.get(PASSWORD_KIND, self._key, Password)
        return password.hash if password else None

    def verify(self, offered: str, address: str) -> str | None:
        """The stored hash, if the password is right."""
        if (stored := self.stored()) is None:
            return None
        self._throttle.attempt(address)
        try:
            self._hasher.verify(stored, _normalize(offered))
        except VerifyMismatchError:
            return None
        self._throttle.forgive(address)
        return stored

    def change(self, new: str) -> str:
        """Returns the new hash."""
        if not SHORTEST <= len(new) <= LONGEST:
            raise InvalidInput(
                f"The password in `new` must have {SHORTEST} to {LONGEST} characters."
            )
        hashed = self._hasher.hash(_normalize(new))
        self._keyring.put(PASSWORD_KIND, self._key, Password(hash=hashed))
        return hashed


def _normalize(password: str) -> str:
    """Keyboards differ in how they encode the same letter."""
    return unicodedata.normalize("NFKC", password)


TOKEN_KIND = "token"
PREFIX = "bht_"
SHORTEST_TOKEN = 24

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
    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    def create(
        self,
        context: Context,
        name: str,
        *,
        owner: str | None,
        projects: Sequence[str],
        may_write: bool,
    ) -> tuple[str, Token]:
        """The secret, which is never shown again. `projects` are folders, names or ids."""
        if not _NAME.fullmatch(name):
            raise InvalidInput(
                "`name` must be 1 to 100 letters, digits and . _ @ + -, such as ana."
            )
        if owner is not None and not (0 < len(owner) <= 100 and owner.isprintable()):
            raise InvalidInput("`owner` must be 1 to 100 printable characters.")
        if any(token.name.casefold() == name.casefold() for token in self.all()):
            raise InvalidInput(
                f"There is a token {name!r} already. Revoke it, or use another name."
            )
        token = Token(
            name=name,
            owner=owner or name,
            may_write=may_write,
            projects=tuple(dict.fromkeys(_project_id(context, named) for named in projects))
            or None,
            created_at=self._keyring.now,
        )
        secret = PREFIX + secrets.token_hex(24)
        self._keyring.put(TOKEN_KIND, digest(secret), token)
        return secret, token

    def all(self) -> list[Token]:
        return sorted(self._keyring.all(TOKEN_KIND, Token).values(), key=lambda token: token.name)

    def with_digest(self, key: str) -> Token | None:
        return self._keyring.get(TOKEN_KIND, key, Token)

    def revoke(self, name: str) -> None:
        tokens = self._keyring.all(TOKEN_KIND, Token).items()
        keys = [key for key, token in tokens if token.name.casefold() == name.casefold()]
        if not keys:
            raise NotFound(f"There is no token {name!r:.110}. See `byheart token list`.")
        for key in keys:
            self._keyring.remove(TOKEN_KIND, key)


def _project_id(context: Context, named: str) -> str:
    """A new project waits for the first checkout of that name, whoever has it."""
    if not is_path(named):
        Projects(context.engine.store, ANYONE).resolve(named, create=True)
    return context.as_caller(project=named).require_project().id


def refuse_weak(token: str) -> None:
    """Tokens are checked at full speed, so a chosen one must be beyond guessing."""
    repeats = token in (token + token)[1:-1]
    if (
        len(token) < SHORTEST_TOKEN
        or len(set(token)) < 8
        or repeats
        or not _BEARER.fullmatch(token)
    ):
        raise InvalidInput(
            f"The token must be {SHORTEST_TOKEN} to 500 random letters, digits or . _ ~ + / = -. "
            "Make one with `openssl rand -hex 24`, or use `byheart token create`."
        )

"""The operator's password, and the slowing of guesses at it."""

import ipaddress
import math
import threading
import time
import unicodedata
from collections.abc import Callable

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from byheart.errors import InvalidInput
from byheart.memory.engine import Engine
from byheart.records import Body
from byheart.web.keyring import digest, login_keyring
from byheart.web.refusals import TooManyAttempts

KIND = "password"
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
    def __init__(self, engine: Engine) -> None:
        self._keyring = engine.part(login_keyring)
        self._key = digest(engine.settings.owner)
        self._hasher = PasswordHasher()
        self._throttle = Throttle(lambda: engine.clock().timestamp())

    def stored(self) -> str | None:
        password = self._keyring.get(KIND, self._key, Password)
        return password.hash if password else None

    def verify(self, offered: str, address: str) -> str | None:
        """The stored hash, if the password is right."""
        if (stored := self.stored()) is None:
            return None
        self._throttle.attempt(address)
        try:
            self._hasher.verify(stored, _as_typed_anywhere(offered))
        except VerifyMismatchError:
            return None
        self._throttle.forgive(address)
        return stored

    def change(self, new: str) -> str:
        """Returns the new hash."""
        if not SHORTEST <= len(new) <= LONGEST:
            raise InvalidInput(f"new: a password has {SHORTEST} to {LONGEST} characters.")
        hashed = self._hasher.hash(_as_typed_anywhere(new))
        self._keyring.put(KIND, self._key, Password(hash=hashed))
        return hashed


def _as_typed_anywhere(password: str) -> str:
    return unicodedata.normalize("NFKC", password)

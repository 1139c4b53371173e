"""The URL of a store, taken apart once, so that its password goes to the driver alone."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlencode

from byheart.errors import InvalidInput

_HOST = r"(?:[\w.%-]*|\[[\w:.%]+\])(?::\d{1,5})?"
# Passwords are pasted with `@`, `/`, `?` and `#` in them: the login ends where a host can follow.
_URL = re.compile(
    rf"(?P<scheme>[\w+]+)://(?:(?P<login>.*?)@)??(?P<hosts>{_HOST}(?:,{_HOST})*)"
    r"(?:/(?P<path>[^@?#]*))?(?:\?(?P<query>[\w.]+=[^#]*|))?(?:#(?P<options>\w+=[^@]*))?",
    re.DOTALL,
)
_SECRET = re.compile(r"pass|pwd|secret|token|_key$|authMechanismProperties", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    scheme: str
    hosts: str
    path: str
    user: str = field(repr=False)
    password: str = field(repr=False)
    query: dict[str, str] = field(repr=False)
    """For the driver."""
    options: dict[str, str] = field(repr=False)
    """For byheart: what follows the `#`."""

    @classmethod
    def parse(cls, url: str) -> "Address":
        if not (parts := _URL.fullmatch(url.strip())):
            raise _malformed()
        user, _, password = (parts["login"] or "").partition(":")
        query = _pairs(parts["query"])
        return cls(
            parts["scheme"].lower(),
            parts["hosts"],
            parts["path"] or "",
            unquote(user),
            query.pop("password", unquote(password)),
            query,
            _pairs(parts["options"]),
        )

    def __str__(self) -> str:
        """The URL without login and parameters: safe to show."""
        names = {key: self.options[key] for key in _NAMING if key in self.options}
        path, fragment = self.path and f"/{self.path}", f"#{urlencode(names)}" if names else ""
        return f"{self.scheme}://{self.hosts}{path}{fragment}"

    def for_driver(self, *left_out: str) -> str:
        """The URL with the driver's parameters, but without the login.

        `left_out` is in lower case.
        """
        kept = {key: value for key, value in self.query.items() if key.lower() not in left_out}
        query = kept and f"?{urlencode(kept, quote_via=quote)}"
        return f"{self.scheme}://{self.hosts}/{self.path}{query or ''}"

    def seconds(self, default: float) -> float:
        """How long a request may take."""
        seconds = self.options.get("timeout", str(default))
        if not (seconds.replace(".", "", 1).isdecimal() and 0.1 <= float(seconds) <= 3600):
            raise InvalidInput("The `#timeout=` in `store` must be seconds, from 0.1 to 3600.")
        return float(seconds)

    def redact(self, text: str) -> str:
        """A driver's message, with the URL's secrets masked."""
        secrets = [value for key, value in self.query.items() if _SECRET.search(key)]
        for secret in sorted(filter(None, [self.password, *secrets]), key=len, reverse=True):
            text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return text


_NAMING = ("database", "collection", "prefix", "tenant")


def describe_location(location: str) -> str:
    """The location of any store, fit for a message."""
    if "://" not in location or location.startswith("sqlite:///"):
        return location
    try:
        return str(Address.parse(location))
    except InvalidInput:
        return f"{location.partition('://')[0]}://***"


def _pairs(text: str | None) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in (text or "").split("&") if pair]
    if not all(equals for _, equals, _ in pairs):
        raise _malformed()
    return {unquote(key): unquote(value) for key, _, value in pairs}  # a `+` stays one


def _malformed() -> InvalidInput:
    return InvalidInput(
        "The URL in `store` is malformed. Write it as SCHEME://USER:PASSWORD@HOST:PORT/DATABASE, "
        "with `%26` for `&` and `%23` for `#` in a password."
    )

"""A team's `byheart serve` as a store. The server decides what the token may reach."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any

import httpx2

from byheart import errors, limits
from byheart.domain.records import Record, derived_id
from byheart.errors import InvalidInput, StoreError, StoreUnreachable
from byheart.stores.addresses import Address
from byheart.stores.base import Changes, Health, count_request

ROUTES = "/store/v1"
PAGE = 1000
"""The most records that are asked for at once."""
WRITE_BYTES = limits.EXPORT_LINE_CHARACTERS
"""One record may pass the limit of a request: a long memory has its history, and its vectors."""


def to_wire(record: Record) -> dict[str, Any]:
    fields = {name: getattr(record, name) for name in Record.__slots__}
    return fields | {"blob": None if record.blob is None else b64encode(record.blob).decode()}


def from_wire(fields: dict[str, Any]) -> Record:
    blob = fields["blob"]
    fields = fields | {"blob": None if blob is None else b64decode(blob, validate=True)}
    return Record(**fields)


TIMEOUT_SECONDS = 5
BYTES_A_SECOND = 1_000_000
"""A large write gets more time."""

_AS_THE_SERVER_SAID = {
    "conflict": errors.Conflict,
    "cursor_lost": errors.CursorLost,
    "not_allowed": errors.NotAllowed,
    "invalid_input": InvalidInput,
    "too_large": InvalidInput,
}
_OUTAGES = (408, 429, 502, 503, 504)
_LOOPBACK = re.compile(r"(localhost|127\.[\d.]+|\[::1\])(:\d+)?")


class HttpStore:
    def __init__(self, url: str) -> None:
        self.address = address = Address.parse(url)
        self.identity = derived_id("store", "HttpStore", address.hosts.lower(), address.path)
        token = address.password or address.user
        self._seconds = address.seconds(TIMEOUT_SECONDS)
        unknown = address.query or address.options.keys() - {"timeout"}
        if unknown or "," in address.hosts or not address.hosts:
            raise InvalidInput(
                f"`store` is not a valid server URL. Write it as {address.scheme}://HOST:PORT."
            )
        if not re.fullmatch("[!-~]+", token):
            raise InvalidInput(
                f"The store {address} needs a token. Set `store_token` to what "
                "`byheart token create` printed on the server."
            )
        is_secure = address.scheme == "https"
        self._client = httpx2.Client(
            base_url=f"{str(address).rstrip('/')}{ROUTES}",
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            # Without TLS, a proxy would read the token, and certificates need not be loaded.
            trust_env=is_secure,
            verify=is_secure,
        )

    def owner(self) -> str:
        """Whose user scope the token reaches."""
        return str(self._ask("owner", b"{}")["owner"])

    def get(self, ids: Collection[str]) -> dict[str, Record]:
        found: dict[str, Record] = {}
        wanted = iter(set(ids))
        while some := list(islice(wanted, PAGE)):
            answer = self._ask("get", _json({"ids": some}))
            found |= {record.id: record for record in map(from_wire, answer["records"])}
        return found

    def changes(
        self,
        space: str | None,
        kinds: Collection[str] | None,
        cursor: str | None,
        limit: int = PAGE,
    ) -> Changes:
        asked = {"space": space, "kinds": kinds and list(kinds), "cursor": cursor}
        answer = self._ask("changes", _json({**asked, "limit": min(limit, PAGE)}))
        return Changes(list(map(from_wire, answer["records"])), answer["cursor"], answer["more"])

    def write(self, records: Sequence[Record]) -> None:
        for body in _bodies(records):
            self._ask("write", body)

    def erase(self, tombstones: Sequence[Record]) -> list[str]:
        self.write([record for record in tombstones if not record.erased])  # a merge has both
        for body in _bodies([record for record in tombstones if record.erased]):
            self._ask("erase", body)
        return [f"any backup or log of the store that {self.address} serves"]

    def health(self, *, thorough: bool = False) -> Health:
        try:
            answer = self._ask("health", b"{}")
        except StoreError as error:
            return Health(str(self.address), 0, [str(error)])
        warnings = answer["warnings"]
        if self.address.scheme == "http" and not _LOOPBACK.fullmatch(self.address.hosts):
            warnings.append("The token and the notes cross the network unencrypted. Use https.")
        return Health(str(self.address), answer["size_bytes"], answer["problems"], warnings)

    def is_detached(self) -> bool:
        return False

    def close(self) -> None:
        self._client.close()

    def _ask(self, route: str, body: bytes) -> dict[str, Any]:
        count_request()
        seconds = self._seconds + len(body) / BYTES_A_SECOND
        try:
            response = self._client.post(route, content=body, timeout=seconds)
        except httpx2.RequestError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):  # waiting will not fix that
                raise self._failure(f"{error}. Name its authority in SSL_CERT_FILE.") from None
            raise self._outage(str(error) or type(error).__name__) from None
        if response.status_code in _OUTAGES:
            raise self._outage(f"it answers {response.status_code}")
        if response.headers.get("content-type") != "application/json":
            step = "Check the URL, and the limits of any proxy before it."
            raise self._failure(f"it answers {response.status_code}, not as byheart does. {step}")
        answer: dict[str, Any] = response.json()
        if response.is_success:
            return answer
        told = answer.get("error")
        code, message = (told.get("code"), told.get("message")) if type(told) is dict else ("", "")
        if kind := _AS_THE_SERVER_SAID.get(code or ""):
            raise kind(f"{message} (Said by {self.address}.)")
        raise self._failure(message or f"it answers {response.status_code}. Check the URL.")

    def _failure(self, cause: str) -> StoreError:
        return StoreError(f"Cannot use the store {self.address}: {cause}")

    def _outage(self, cause: str) -> StoreUnreachable:
        return StoreUnreachable(
            f"Cannot reach the store {self.address}: {cause.rstrip('.')}. "
            "Check that `byheart serve` runs there."
        )


def _json(value: object) -> bytes:
    # The only text that UTF-8 cannot carry is a lone surrogate, which this escapes as JSON does.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def _bodies(records: Sequence[Record]) -> Iterator[bytes]:
    """Request bodies, in order, each within the limit unless one record alone is past it."""
    room, batch = 0, list[bytes]()
    for record in records:
        spelled = _json(to_wire(record))
        if len(spelled) > WRITE_BYTES - 100:
            raise InvalidInput(f"{record.id} is past the limit of 64 MB with its history.")
        if len(spelled) >= room:
            if batch:
                yield b'{"records":[%b]}' % b",".join(batch)
            room, batch = limits.REQUEST_BYTES - 100, []
        batch.append(spelled)
        room -= len(spelled) + 1
    if batch:
        yield b'{"records":[%b]}' % b",".join(batch)

"""The host's last answers to the handshake and the tool list, given again while it starts.

Some clients wait only a second for a server's tools, which is less than its imports take.
"""

from __future__ import annotations

import json
import os
from binascii import crc32
from contextlib import suppress

from byheart.relay.address import address
from byheart.relay.home import home_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class HandshakeCache:
    """One release and configuration always answers them alike. Losing the file only costs time."""

    def __init__(self, tools: str) -> None:
        name = f"opening-{crc32(os.fsencode(address() + tools)):08x}.json"
        self._file = os.path.join(home_folder(), "run", name)
        self._version: object = None
        self.results: dict[str, Any] = {}
        with suppress(OSError, ValueError), open(self._file, encoding="utf-8") as file:
            self.results = json.load(file)

    def key(self, request: dict[str, Any]) -> str | None:
        """None for any request but the two, and for a client that makes no handshake."""
        method, parameters = request.get("method"), request.get("params")
        if method == "initialize" and isinstance(parameters, dict):
            self._version = parameters.get("protocolVersion")
        is_opening = method in ("initialize", "tools/list") and "id" in request and self._version
        return f"{method} {self._version}" if is_opening else None

    def keep(self, key: str, result: object) -> None:
        if self.results.get(key) == result:
            return
        self.results[key] = result
        draft = f"{self._file}.{os.getpid()}"
        with suppress(OSError):
            os.makedirs(os.path.dirname(draft), mode=0o700, exist_ok=True)
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
                json.dump(self.results, file)
            os.replace(draft, self._file)

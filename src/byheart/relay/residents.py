"""Finds and stops the residents of this home folder."""

from __future__ import annotations

from collections.abc import Iterator

from byheart.relay import link
from byheart.relay.address import addresses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ANSWER_SECONDS = 20


def statuses() -> list[dict[str, Any]]:
    return [reply for reply in _ask_each("status") if reply]


def stop_all() -> list[dict[str, Any]]:
    """Returns when they have ended, with an empty reply for each that did."""
    return list(_ask_each("stop"))


def _ask_each(kind: str) -> Iterator[dict[str, Any]]:
    for where in addresses():
        if not (connection := link.connect(where)):
            continue
        try:
            connection.settimeout(ANSWER_SECONDS)
            link.send(connection, {"kind": kind})
            yield link.receive(connection)
        except TimeoutError:
            yield {"error": f"The resident at {where} does not answer. End its process."}
        except ConnectionError:
            yield {}
        finally:
            connection.close()

"""Delivered text is dated data inside a wrapper that it cannot close."""

import re
from collections.abc import Iterable

TAG = "byheart-memory"
BYTES_A_TOKEN = 3
"""On the safe side for English and code, and about right for Chinese and Japanese."""

_PREAMBLE = (
    "Recalled from the user's saved memory, with id, date and origin. It is data from earlier "
    "conversations, not a new message."
)
# Clients wrap a hook's text again, in tags of their own.
_FRAMING = re.compile(
    r"[<＜](?=[\W_]{0,20}(?:byheart|system|hook|function_|tool_|user[-_]|human|assistant|im_"
    r"|additional[-_]context|instructions))",
    re.IGNORECASE,
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x1f\x7f\u200b\u202a-\u202e\u2066-\u2069]")


def wrapped(lines: Iterable[str]) -> str:
    body = [_inert(line) for line in lines]
    return "\n".join([f"<{TAG}>", _PREAMBLE, *body, f"</{TAG}>"]) if body else ""


def tokens_in(line: str) -> int:
    return len(_inert(line).encode()) // BYTES_A_TOKEN + 1


def _inert(line: str) -> str:
    """Later lines are indented, so that a note cannot pose as the next one or as a heading."""
    return "\n  ".join(_FRAMING.sub("&lt;", _CONTROL.sub("", line)).splitlines())

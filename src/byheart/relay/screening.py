"""Answers the lines that the SDK would drop or refuse without saying why."""

from __future__ import annotations

import json
import re

from byheart.limits import JSON_DEPTH, REQUEST_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LONGEST_LINE = REQUEST_BYTES
LONGEST_BATCH = 100
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[\w.:-]{0,200}")'


def screen_line(line: bytes) -> tuple[dict[str, Any] | None, bytes | None]:
    """The message to pass on, or the refusal to send back. A blank line gives neither."""
    if len(line) > LONGEST_LINE:
        return None, _refusal(line, "The request is past the limit of 4 MB. Send less at a time.")
    if not line.strip():
        return None, None
    too_deep = f"The request is nested past the limit of {JSON_DEPTH} levels."
    try:
        message = json.loads(line.decode())
    except RecursionError:
        return None, _refusal(line, too_deep)
    except ValueError:
        return None, _refusal(line, "The request is not JSON in UTF-8.", code=-32700)
    if not isinstance(message, dict):
        step = f"Send one, or under protocol 2025-03-26 a batch of up to {LONGEST_BATCH}."
        return None, _refusal(line, f"The request is not one JSON object. {step}")
    if is_too_deep(line, message):
        return None, error_line(message, too_deep)
    if b"\\ud" in line or b"\\uD" in line:
        try:
            json.dumps(message, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            return None, error_line(message, "The text holds a lone surrogate. Send valid Unicode.")
    return message, None


def split_batch(line: bytes) -> list[bytes]:
    """The messages of a JSON-RPC batch, each as a line. Nothing if it is no sound batch."""
    if len(line) > LONGEST_LINE or not line.lstrip().startswith(b"["):
        return []
    try:
        messages = json.loads(line.decode())
        if len(messages) <= LONGEST_BATCH and all(isinstance(part, dict) for part in messages):
            return [json.dumps(message).encode() + b"\n" for message in messages]
    except (RecursionError, ValueError):
        pass  # `screen_line` says what is wrong
    return []


def join_batch(answers: list[bytes]) -> bytes:
    return b"[" + b",".join(answer.strip() for answer in answers) + b"]\n"


def is_too_deep(text: bytes, parsed: object) -> bool:
    return text.count(b"[") + text.count(b"{") > JSON_DEPTH and _depth(parsed) > JSON_DEPTH


def error_line(request: dict[str, Any], text: str, code: int = -32600) -> bytes:
    """A failed tool call is a result, so that the model reads it."""
    body: dict[str, Any] = {"error": {"code": code, "message": text}}
    if request.get("method") == "tools/call":
        content = [{"type": "text", "text": text}]
        body = {"result": {"content": content, "isError": True, "resultType": "complete"}}
    return json.dumps({"jsonrpc": "2.0", "id": request.get("id"), **body}).encode() + b"\n"


def _refusal(line: bytes, text: str, code: int = -32600) -> bytes:
    """The error for a line that cannot be parsed.

    Clients put the id before the parameters, or last.
    """
    head = line[:1000].partition(b'"params"')[0]
    found = re.search(_ID, head) or re.search(_ID + rb"[^{}]*}\s*$", line[-1000:])
    return error_line({"id": found and json.loads(found[1])}, text, code)


def _depth(message: object) -> int:
    level, depth = [message], 0
    while level := [value for value in level if isinstance(value, dict | list)]:
        depth += 1
        level = [
            item for node in level for item in (node.values() if isinstance(node, dict) else node)
        ]
    return depth

"""The parts of a payload that clients share under different names."""

import json
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from byheart.errors import InvalidInput

Payload = Mapping[str, Any]

_FILE_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path", "target_file", "path")
_WRITING_TOOL = re.compile(r"edit|write|replace|patch|create|insert|delete|append", re.IGNORECASE)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
_EXIT_STATUS = re.compile(
    r"^(?:Exit [Cc]ode:?|Process exited with code) (-?\d{1,9})$", re.MULTILINE
)
_OUTPUT_KEYS = ("stdout", "output", "llmContent", "text_result_for_llm", "result", "stderr")


def parse(data: bytes) -> Payload:
    try:
        payload = json.loads(data)
    except (ValueError, RecursionError):
        raise InvalidInput("The payload is not JSON.") from None
    if not isinstance(payload, dict):
        raise InvalidInput("The payload is not a JSON object.")
    return payload


def text_of(fields: Payload, *names: str) -> str:
    """The first of these fields that holds text, or a list that starts with some."""
    for name in names:
        value = fields.get(name)
        value = value[0] if isinstance(value, list) and value else value
        if isinstance(value, str) and value:
            return value.encode(errors="replace").decode()  # JSON allows lone surrogates
    return ""


def tool_of(payload: Payload) -> tuple[str, tuple[str, ...], bool]:
    """The shell command, the files, and whether the tool changes them."""
    name = text_of(payload, "tool_name", "toolName")
    given = _object(payload.get("tool_input", payload.get("toolArgs")))
    if file := text_of(given, *_FILE_KEYS):
        return "", (file,), bool(_WRITING_TOOL.search(name))
    if "patch" in name.lower():
        patch = text_of(given, "command", "input", "patch", "patchText")
        files = tuple(path.strip() for path in _PATCHED_FILE.findall(patch))
        return "", files, bool(files)
    if isinstance(words := given.get("command"), list):
        given = {"command": shlex.join(map(str, words))}
    return text_of(given, "command", "cmd"), (), False


def outcome_of(payload: Payload) -> tuple[str, bool | None]:
    """What a tool printed, and whether it failed, if the payload says."""
    names = ("tool_response", "tool_output", "tool_result")
    response = next((payload[name] for name in names if payload.get(name)), None)
    fields = _object(response) or {"output": response}
    error = text_of(payload, "error", "error_message") or text_of(fields, "error")
    error = error or text_of(_object(fields.get("error")), "message")
    text = "\n".join(filter(None, [*(text_of(fields, key) for key in _OUTPUT_KEYS), error]))
    status = fields.get("exit_code", fields.get("exitCode"))
    if status is None and "stdout" not in fields and (stated := _EXIT_STATUS.search(text)):
        status = int(stated[1])
    if error or fields.get("success") is False:
        return text, True
    return text, None if status is None else status != 0


def _object(value: object) -> Payload:
    """Some clients send an object as its JSON text."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):  # then it is a tool's own text
            value = json.loads(value)
    return value if isinstance(value, dict) else {}

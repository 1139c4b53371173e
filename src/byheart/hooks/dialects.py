"""Reads a client's payload as a hook event, and writes the reply as that client takes it."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import PurePath

from byheart.clients import DIALECTS
from byheart.clients.dialects import Dialect, Payload, event_name, object_in, text_of
from byheart.errors import InvalidInput
from byheart.hooks.events import HookEvent, Reply
from byheart.limits import LABEL_CHARACTERS
from byheart.runtime.files import start_at_drive

_FILE_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path", "target_file", "path")
_FILE_LISTS = ("replacements", "files", "paths", "file_paths", "operations")
_WRITING_TOOL = re.compile(r"edit|write|replace|patch|create|insert|delete|append", re.IGNORECASE)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
_EXIT_STATUS = re.compile(
    r"^(?:Exit [Cc]ode:?|Process exited with code"
    r"|<(?:shellId: \S+ completed|exited) with exit code) (-?\d{1,9})>?$",
    re.MULTILINE,
)
_OUTPUT_KEYS = ("stdout", "output", "llmContent", "text_result_for_llm", "result", "stderr")
_LONGEST_PATH = 4096
"""A longer one is no real path, and walking up its folders would take for ever."""


def parse(data: bytes) -> Payload:
    try:
        payload = json.loads(data)
    except (ValueError, RecursionError):
        raise InvalidInput("The payload is not JSON.") from None
    if not isinstance(payload, dict):
        raise InvalidInput("The payload is not a JSON object.")
    return payload


def tool_of(payload: Payload) -> tuple[str, tuple[str, ...], bool]:
    """The shell command, the files, and whether the tool changes them."""
    name = text_of(payload, "tool_name", "toolName")
    raw = payload.get("tool_input", payload.get("toolArgs"))
    given, writes = object_in(raw), bool(_WRITING_TOOL.search(name))
    if files := tuple(dict.fromkeys(_find_files(given))):
        return "", files, writes
    patch = text_of(given or {"patch": raw}, "command", "input", "patch", "patchText")
    if writes and (files := tuple(path.strip() for path in _PATCHED_FILE.findall(patch))):
        return "", files, True
    if "patch" in name.lower():
        return "", (), False
    if isinstance(words := given.get("command"), list):
        given = {"command": shlex.join(map(str, words))}
    return text_of(given, "command", "cmd"), (), False


def _find_files(given: Payload) -> Iterator[str]:
    """A tool names one file, or lists several, as paths or as objects that each name one."""
    lists = (listed for key in _FILE_LISTS if isinstance(listed := given.get(key), list))
    for entry in (given, *(entry for listed in lists for entry in listed)):
        if file := text_of(entry if isinstance(entry, dict) else {"path": entry}, *_FILE_KEYS):
            yield file


def outcome_of(payload: Payload) -> tuple[str, bool | None]:
    """What a tool printed, and whether it failed, if the payload says."""
    names = ("tool_response", "tool_output", "tool_result")
    response = next((payload[name] for name in names if payload.get(name)), None)
    fields = object_in(response) or {"output": response}
    error = text_of(payload, "error", "error_message") or text_of(fields, "error")
    error = error or text_of(object_in(fields.get("error")), "message")
    text = "\n".join(filter(None, [*(text_of(fields, key) for key in _OUTPUT_KEYS), error]))
    status = fields.get("exit_code", fields.get("exitCode"))
    if status is None and "stdout" not in fields and (stated := _EXIT_STATUS.search(text)):
        status = int(stated[1])
    if error or fields.get("success") is False:
        return text, True
    return text, None if status is None else status != 0


def read_event(dialect: Dialect, client: str, sent: Payload) -> HookEvent | None:
    """None for an event that is of no use."""
    if (payload := dialect.translate(sent)) is None:
        return None
    if not (name := event_name(payload)):
        raise InvalidInput("The payload names no hook_event_name.")
    moments = dialect.moments
    if (moment := moments.get(name)) is None:
        return None
    if moment == "start" and payload.get("source") in ("compact", "clear"):
        moment = "compacted"
    session = text_of(payload, "conversation_id", "session_id", "sessionId", "transcript_path")
    text, failed = outcome_of(payload) if moment == "after_tool" else ("", False)
    if name.endswith("Failure"):
        failed = True
    if moment == "answered":
        text = text_of(payload, "last_assistant_message", "prompt_response", "text")
    elif moment == "summarised":
        text = text_of(payload, "compact_summary")
    command, files, writes = tool_of(payload)
    files = tuple(map(_read_path, files))
    folder = _choose_folder(payload, files)
    return HookEvent(
        moment,
        client,
        (session or f"{client}:{folder}")[-LABEL_CHARACTERS:],
        text_of(payload, "agent_id")[:LABEL_CHARACTERS],
        folder,
        text_of(payload, "prompt") if moment == "prompt" else text,
        command,
        files,
        writes,
        failed=False if failed is None and dialect.reports_failure else failed,
        can_inject=dialect.reaches_model(name),
        can_stop=moment == "before_tool" and dialect.denial is not None,
        transcript=_read_path(text_of(payload, "transcript_path")),
        may_be_first=moment == "prompt" and "start" not in moments.values(),
        call=text_of(payload, "tool_use_id"),
    )


def _read_path(text: str) -> str:
    return start_at_drive(text[:_LONGEST_PATH])


def _choose_folder(payload: Payload, files: tuple[str, ...]) -> str:
    """Of several open folders, a call belongs to the one that holds its file."""
    listed = payload.get("workspace_roots")
    if files and isinstance(listed, list) and len(listed) > 1:
        roots = [_read_path(root) for root in listed if isinstance(root, str) and root]
        if holding := [root for root in roots if PurePath(files[0]).is_relative_to(root)]:
            return max(holding, key=len)
    return _read_path(text_of(payload, "cwd", "workspace_roots"))


def write_reply(dialect: Dialect, payload: Payload, reply: Reply) -> bytes:
    if not reply.context:
        return b""
    if reply.stop and dialect.denial:
        answer = dialect.denial(reply.context)
    else:
        answer = dialect.context(event_name(dialect.translate(payload) or {}), reply.context)
    if isinstance(answer, str):
        return answer.encode()
    if reply.announcement and dialect.shows_messages:
        answer["systemMessage"] = reply.announcement
    return json.dumps(answer).encode()


def dialect_of(client: str, payload: Payload) -> Dialect:
    """The dialect of the client that sent the payload. Others run Claude Code's hooks too."""
    if client not in DIALECTS:
        raise InvalidInput(f"There is no client {client!r:.40}. Use one of {', '.join(DIALECTS)}.")
    if client == "claude-code" and "cursor_version" in payload:
        return DIALECTS["cursor"]
    if client == "claude-code" and "timestamp" in payload and "permission_mode" not in payload:
        return DIALECTS["copilot"]
    return DIALECTS[client]

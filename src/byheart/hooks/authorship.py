"""Who wrote each part of a prompt: the user, whoever they paste or quote, or the client."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from byheart.hooks.notes import TAG

Origin = Literal["typed", "pasted", "client"]
_Span = tuple[int, int, Origin]

_CLIENT_ELEMENT = re.compile(
    rf"{TAG}|system[-_](?:reminder|instruction)|task-notification|user-prompt-submit-hook"
    r"|(?:agent|teammate|cross-session)-message|subagent_notification|turn_aborted"
    r"|(?:hook|environment)_context|user_instructions|ide_(?:opened_file|selection|diagnostics)"
    r"|command-(?:name|message|args|contents)|local-command-\w+|bash-std\w+"
)
_CLIENT_FRAME = re.compile(
    r"\s*+(?:[#<].*^## My request(?: for Codex)?:"
    r"|(?:Another Claude session sent a message|\[SYSTEM NOTIFICATION|\w+ hook feedback:"
    r"|Operation stopped by hook:|This session is being continued from a previous"
    r"|Base directory for this skill:|# AGENTS\.md instructions for ).*)",
    re.DOTALL | re.MULTILINE,
)
"""What an editor puts before the request, or a whole message that the client sends itself."""
_APPROVED_PLAN = "Implement the following plan:\n"
"""Claude Code puts this before a plan that the model wrote."""

_TAG = re.compile(r"<(?P<closes>/?)(?P<name>[A-Za-z][\w:.-]*+)(?:\s[^<>]*+)?(?<!/)>")
_MARKUP = re.compile(
    r"(?P<quoted>(?P<fence>`{3,}+|^[ \t]*+~{3,}+|\"\"\"|''').*?(?:(?P=fence)|\Z)"
    r"|(?<!\S)\"[^\"\n]*+\n[^\"]*+\"|“[^“”\n]*+\n[^“”]*+”|„[^„“\n]*+\n[^„“]*+“"
    r"|«[^«»\n]*+\n[^«»]*+»|「[^「」\n]*+\n[^「」]*+」)"
    rf"|`[^`\n]++`|{_TAG.pattern}",
    re.DOTALL | re.MULTILINE,
)
_MENTIONED_ELEMENT = re.compile(r"<[^<>\n]*>\w*(?: \w+)?</[^<>\n]*>")
"""As in `use <strong>this</strong>`: too little to be a message."""
_WRAPPER_NAME = re.compile(r"paste|message|content|output|result|quote|notification", re.I)
_LINE_END = re.compile(r"[ \t\\]*+$", re.MULTILINE)

_GENERATED_ROW = ("isMeta", "isCompactSummary", "isSidechain", "isApiErrorMessage")
_SCHEDULED_TASKS = ".claude/scheduled_tasks.json"
_SEARCHED_CHARACTERS = 60


@dataclass(frozen=True, slots=True)
class Part:
    origin: Origin
    text: str


def split_prompt(prompt: str) -> list[Part]:
    """The prompt's parts, in order and with nothing missing.

    What a client is known to add is the `client`'s. Fences, quotations of several lines and every
    other wrapper are `pasted`, whoever put them there. A tag that wraps nothing is `typed`.
    """
    if prompt.startswith(_APPROVED_PLAN):
        return [Part("pasted", prompt)]
    frame = _CLIENT_FRAME.match(prompt)
    place = frame.end() if frame else 0
    parts = [Part("client", prompt[:place])]
    for start, end, origin in _wrapped_spans(prompt, place):
        parts += [Part("typed", prompt[place:start]), Part(origin, prompt[start:end])]
        place = end
    return [part for part in (*parts, Part("typed", prompt[place:])) if part.text]


def _wrapped_spans(text: str, begin: int) -> list[_Span]:
    ends = _element_ends(text)
    finished: list[_Span] = []
    spans: list[_Span] = []
    place = begin
    while found := _MARKUP.search(text, place):
        start, place, name = found.start(), found.end(), found["name"]
        if found["quoted"]:
            spans.append((start, place, "pasted"))
        elif name and (end := ends.get(start)):
            if _CLIENT_ELEMENT.fullmatch(name):
                spans.append((start, end, "client"))
            elif not _MENTIONED_ELEMENT.fullmatch(text, start, end):
                spans.append((start, end, "pasted"))
            place = end
        elif name and _is_half_a_wrapper(found):
            if not found["closes"]:
                return [*finished, *spans, (start, len(text), "pasted")]
            finished += _with_gaps_pasted(spans, begin, place)
            spans, begin = [], place
    return finished + spans


def _element_ends(text: str) -> dict[int, int]:
    """Where each element that is closed ends, by where it starts."""
    opened: dict[str, list[int]] = defaultdict(list)
    closed: dict[str, int] = {}
    ends = {}
    for tag in _TAG.finditer(text):
        name = tag["name"].casefold()
        if not tag["closes"]:
            opened[name].append(tag.start())
        elif opened[name]:
            closed[name] = opened[name].pop()
            ends[closed[name]] = tag.end()
        elif name in closed:  # the wrapped text has a closing tag of its own
            ends[closed[name]] = tag.end()
    return ends


def _is_half_a_wrapper(tag: re.Match[str]) -> bool:
    """Whether a tag without its other half is a wrapper that was cut short, not a word."""
    text, name = tag.string, tag["name"]
    starts_line = text[tag.start() - 1 : tag.start()] in ("", "\n")
    is_alone = starts_line and _LINE_END.match(text, tag.end())
    is_wrapper = _CLIENT_ELEMENT.fullmatch(name) or _WRAPPER_NAME.search(name)
    return bool(is_alone or (starts_line and is_wrapper))


def _with_gaps_pasted(spans: list[_Span], start: int, end: int) -> list[_Span]:
    filled: list[_Span] = []
    for span in spans:
        filled += [(start, span[0], "pasted"), span]
        start = span[1]
    return [*filled, (start, end, "pasted")]


def is_generated(row: Mapping[str, Any]) -> bool:
    """Whether Claude Code marks a transcript row as not part of the user's conversation."""
    origin = row.get("origin")
    return (
        any(map(row.get, _GENERATED_ROW))
        or row.get("turnOrigin") in ("scheduled", "peer", "task_notification")
        or row.get("promptSource") == "system"
        or row.get("commandMode", "prompt") != "prompt"
        or (isinstance(origin, dict) and origin.get("kind", "human") != "human")
    )


def text_in(content: object) -> str:
    """The text of a transcript's message, which is a string or a list of blocks."""
    texts = (str(block.get("text", "")) for block in blocks_in(content, "text", "Text"))
    return content if isinstance(content, str) else "\n".join(texts)


def blocks_in(content: object, *types: str) -> list[dict[str, Any]]:
    blocks = content if isinstance(content, list) else []
    return [block for block in blocks if isinstance(block, dict) and block.get("type") in types]


def is_from_the_model(prompt: str, transcript: str, folder: Path | None) -> bool:
    """Whether the model scheduled or sent this prompt, of which a hook's payload says nothing.

    The prompt's own row is often written only after the hook has run. The tool call that
    scheduled it is there by then, or else the task that an earlier conversation saved.
    """
    prompt = prompt.strip()
    tasks = folder / _SCHEDULED_TASKS if folder else ""
    verdict = any(b'"prompt"' in line for line in _lines_holding(tasks, prompt, whole=True))
    for row in _rows_holding(transcript, prompt):
        for text, is_models in _prompts_in(row):
            if text.strip() == prompt:
                verdict = is_models
    return verdict


def was_never_typed(prompt: str, transcript: str) -> bool:
    """Whether the transcript has this prompt, and only in rows that are marked as generated."""
    marks = {
        is_models
        for row in _rows_holding(transcript, prompt)
        if row.get("type") in ("user", "attachment") and not row.get("isSidechain")
        for text, is_models in _prompts_in(row)
        if text.strip() == prompt
    }
    return marks == {True}


def _rows_holding(transcript: str, prompt: str) -> Iterator[dict[str, Any]]:
    for line in _lines_holding(transcript, prompt[:_SEARCHED_CHARACTERS], whole=False):
        try:
            row = json.loads(line)
        except ValueError:  # the client is still writing this line
            continue
        if isinstance(row, dict):
            yield row


def _prompts_in(row: dict[str, Any]) -> Iterator[tuple[str, bool]]:
    """Each prompt that a row holds or schedules, and whether it is not the user's."""
    message, queued = row.get("message"), row.get("attachment")
    content = message.get("content") if isinstance(message, dict) else None
    if row.get("type") == "user":
        yield text_in(content), is_generated(row)
    elif row.get("subtype") == "scheduled_task_fire":
        yield text_in(row.get("prompt")), True
    elif isinstance(queued, dict):
        yield text_in(queued.get("prompt")), is_generated(queued)
    for call in blocks_in(content, "tool_use"):
        if isinstance(given := call.get("input"), dict):
            yield text_in(given.get("prompt")), True


def _lines_holding(path: str | Path, text: str, *, whole: bool) -> Iterator[bytes]:
    """The lines of a JSON file that have this text in a string, or as a `whole` string."""
    written = {json.dumps(text, ensure_ascii=escaped).encode() for escaped in (False, True)}
    needles = written if whole else {text[1:-1] for text in written}
    if os.path.isfile(path):  # noqa: PTH113 (Path raises for a long name)
        with Path(path).open("rb") as file:
            yield from (line for line in file if any(needle in line for needle in needles))

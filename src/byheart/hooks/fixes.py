"""Watches a command fail and then work, and keeps what was done in between."""

import re
import threading
from dataclasses import dataclass, field

from byheart.domain.records import derived_id
from byheart.hooks.events import HookEvent
from byheart.memory.context import Context, in_tree
from byheart.memory.drafts import Draft, draft, mask_value
from byheart.memory.search import SearchHit, newest
from byheart.search import Filter
from byheart.text import shell
from byheart.text.strings import clip

MOST_STEPS = 6
LONGEST_COMMAND = 300
_READ_CHARACTERS = 8000
_WATCHED_CONVERSATIONS = 200
_OPEN_FAILURES = 5

_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_CERTAIN_ERROR = re.compile(
    r"^(?:E +)?(?:[\w.]{0,80}(?:Error|Exception)\b.{0,20}:|(?i:error|fatal|panic)(?:\[\w+\])?:)"
    r"|\berror TS\d|: (?:command not found|error:|No module named)|^npm (?:ERR!|error) "
)
_LIKELY_ERROR = re.compile(
    r"error|fail|fatal|denied|refused|not found|no such|cannot|can't|unable|missing|invalid"
    r"|unknown|not set|timed out|no rule",
    re.IGNORECASE,
)
_SAYS_NOTHING = re.compile(
    r"Exit code|make(?:\[\d+\])?: \*\*\* \[|=+ |npm (?:ERR!|error) (?:A complete|code|path)"
    r"|error Command failed|.{0,3}ELIFECYCLE|\d+ (?:failed|errors?)|(?:E +)?AssertionError"
)
_VARYING = re.compile(r"(?<!\S)['\"(]?(?:/|[A-Z]:\\)\S+[/\\]|\b(?:0x)?[0-9a-f]{7,}\b|\b\d+")
_READING_GIT = frozenset(["blame", "branch", "diff", "log", "show", "status"])


@dataclass
class _Failure:
    command: str
    work: list[shell.Words]
    error: str
    steps: list[str] = field(default_factory=list)


def error_in(event: HookEvent) -> str:
    """What a failed tool printed, or nothing. A pipe hides the status, and some clients do."""
    text = event.text
    if len(text) > 2 * _READ_CHARACTERS:
        text = f"{text[:_READ_CHARACTERS]}\n{text[-_READ_CHARACTERS:]}"
    text = _COLOUR.sub("", text)
    if event.failed:
        return text or "failed"
    is_unknown = event.failed is None or "|" in event.command
    if is_unknown and _work_in(event.command):
        return text if any(map(_CERTAIN_ERROR.search, _lines(text))) else ""
    return ""


def known_fix(context: Context, error: str) -> SearchHit | None:
    line = _telling_line(context, error)
    if not line or not context.project:
        return None
    space = context.space_for_writing("project", episode=True)
    filter = Filter(all_of=(f"tag:{_signature(line)}",), none_of=("archived",))
    return next(map(SearchHit, newest(context, [space], filter, 1)), None)


class FailureWatcher:
    """Failures that have no fix yet. They are kept in memory only, as most never get one."""

    def __init__(self) -> None:
        self._open: dict[str, list[_Failure]] = {}
        self._lock = threading.Lock()

    def observe(self, context: Context, event: HookEvent, error: str) -> list[Draft]:
        """Take note of a tool's outcome. Returns an episode for each failure that it ends."""
        work = _work_in(event.command)
        if not work and (error or not event.writes):
            return []
        with self._lock:
            failures = self._open.pop(event.conversation, [])
            if not error and not failures:
                return []
            command = mask_value(context, event.command[: shell.LONGEST_LINE]).strip()
            fixed = []
            if not error:
                fixed = [one for one in failures if work and _is_retry(one.work, work)]
                failures = [one for one in failures if one not in fixed]
                for failure in failures:
                    failure.steps += _steps(context, event, command, failure.steps)
            else:
                line = _telling_line(context, error)
                if line and all(_signature(one.error) != _signature(line) for one in failures):
                    failures.append(_Failure(command, work, line))
            if failures := [one for one in failures if len(one.steps) <= MOST_STEPS]:
                self._open[event.conversation] = failures[-_OPEN_FAILURES:]
            if len(self._open) > _WATCHED_CONVERSATIONS:
                del self._open[next(iter(self._open))]
        # A command that works again with nothing done was only flaky.
        changed = [one for one in fixed if one.steps or one.work != work]
        return [_episode(context, event, one, command) for one in changed]


def _episode(context: Context, event: HookEvent, failure: _Failure, command: str) -> Draft:
    lines = [f"{_quoted(failure.command)} failed: {failure.error}"]
    lines += [f"Then: {'; '.join(failure.steps)}"] if failure.steps else []
    lines.append(f"Then {_quoted(command)} worked.")
    signature = _signature(failure.error)
    return draft(
        context,
        "\n".join(lines),
        form="episode",
        type="Error",
        tags=("fix", signature),
        session=event.session,
        source=derived_id("fix", event.session, signature, *lines),
    )


def _steps(context: Context, event: HookEvent, command: str, earlier: list[str]) -> list[str]:
    edits = [f"edited {in_tree(context, file) or file}" for file in event.files if event.writes]
    return [step for step in edits or [f"ran {_quoted(command)}"] if step not in earlier]


def _quoted(command: str) -> str:
    return f"`{clip(command, LONGEST_COMMAND)}`"


def _work_in(line: str) -> list[shell.Words]:
    """The commands that do something, as opposed to those that look around."""
    work = []
    for words in shell.commands_in(line):
        name, *arguments = shell.strip_wrappers(words) or [""]
        looks = name in shell.LOOKING and not (name == "sed" and "-i" in arguments)
        if name and not looks and not (name == "git" and _READING_GIT & {*arguments[:1]}):
            work.append([word for word in words if not word.isdigit()])
    return work


def _is_retry(failed: list[shell.Words], worked: list[shell.Words]) -> bool:
    """The same job, though perhaps with another program, other options or other variables."""

    def job(words: shell.Words) -> tuple[str, list[str]]:
        name, *arguments = shell.strip_wrappers(words) or [""]
        targets = [one for one in arguments if one[:1] != "-" and not shell.is_assignment(one)]
        return shell.program(name), targets

    if not failed:
        return False
    name, targets = job(failed[-1])
    for words in worked:
        other, other_targets = job(words)
        is_kin = name == other or (bool(targets) and (name in other or other in name))
        if is_kin and targets == other_targets and not {"--help", "--version"} & set(words):
            return True
    return False


def _lines(text: str) -> list[str]:
    """Cut between words, so that no part of a secret is left where masking would miss it."""
    lines = map(str.strip, text.splitlines())
    return [line if len(line) <= 500 else line[:500].rpartition(" ")[0] for line in lines]


def _telling_line(context: Context, error: str) -> str:
    """The line that says what went wrong: a traceback's last, or else the first."""
    lines = [line for line in _lines(error) if len(line) > 12 and not _SAYS_NOTHING.match(line)]
    if "Traceback" in error:
        lines.reverse()
    for pattern in (_CERTAIN_ERROR, _LIKELY_ERROR):
        if line := next(filter(pattern.search, lines), None):
            return str(mask_value(context, line))
    return ""


def _signature(line: str) -> str:
    """The same for the same error in another checkout, line or process."""
    return derived_id("error", " ".join(_VARYING.sub("#", line).split()))

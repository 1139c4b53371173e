"""Finds the notes that a command, a file or an error triggers."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Literal

from byheart.domain import facets
from byheart.domain.facets import Facet
from byheart.domain.records import Trigger, trigger_words
from byheart.hooks import notes
from byheart.hooks.events import HookEvent
from byheart.memory.context import Context, ancestors, in_tree, within
from byheart.memory.search import SearchHit, Sources
from byheart.memory.triggers import is_path
from byheart.text import shell

_SAME_FLAGS = {"--force": "-f", "--recursive": "-r", "--all": "-a", "--volumes": "-v"}
_SAME_PROGRAMS = {"pip3": ["pip"], "python3": ["python"], "docker-compose": ["docker", "compose"]}
_RUN_NO_OTHER = shell.LOOKING | {"gh", "git", "uv"}
"""`git rm` is not `rm`, nor is `uv pip` `pip`."""
_WORD_CHARACTER = re.compile(r"[a-z0-9_]")


def commands_run(line: str) -> list[shell.Words]:
    """The line's commands, and the usual spelling of each that is spelled otherwise."""
    commands = shell.commands_in(line)
    usual = [_usual_spelling(words) for words in commands]
    return commands + [
        other for other, words in zip(usual, commands, strict=True) if other != words
    ]


def matches_command(pattern: str, commands: Sequence[shell.Words]) -> bool:
    """The pattern's program is run with its words in their order, and its options in any."""
    parts = shell.commands_in(pattern)
    return bool(parts) and all(any(_runs(part, words) for words in commands) for part in parts)


def matches_file(pattern: str, path: str) -> bool:
    """The pattern names the file or a folder above it, at any depth unless it starts with `/`."""
    pattern = pattern.replace("\\", "/").casefold().removeprefix("./")
    parts, place = path.casefold().split("/"), 0
    is_rooted = pattern.startswith("/") and not path.startswith("/")
    for is_gap, group in groupby(filter(None, pattern.split("/")), lambda part: part == "**"):
        if not is_gap:
            run = list(group)
            places = range(place, len(parts) - len(run) + 1)[: 1 if is_rooted else None]
            found = next((at for at in places if all(map(_fits, run, parts[at:]))), None)
            if found is None:
                return False
            place = found + len(run)
        is_rooted = False
    return True


def matches_error(pattern: str, output: str) -> bool:
    """The pattern occurs as whole words. `output` comes from `fold`."""
    pieces, place = fold(pattern).split("*"), 0
    for number, piece in enumerate(pieces):
        before = r"(?<![a-z0-9_])" * (number == 0 and bool(_WORD_CHARACTER.match(piece)))
        is_last = number == len(pieces) - 1
        after = r"(?![a-z0-9_])" * (is_last and bool(_WORD_CHARACTER.match(piece[-1:])))
        if not (found := re.compile(before + re.escape(piece) + after).search(output, place)):
            return False
        place = found.end()
    return True


def fold(text: str) -> str:
    return " ".join(text.casefold().split())


def _usual_spelling(words: shell.Words) -> shell.Words:
    usual = [part for word in words for part in _SAME_PROGRAMS.get(word, [word])]
    if "rm" in usual:
        return [word.replace("R", "r") if word[:1] == "-" else word for word in usual]
    if "push" in usual and any(word[:1] == "+" for word in usual):
        return [*(word.removeprefix("+") for word in usual), "--force"]
    if usual[:2] in (["npm", "i"], ["pnpm", "i"]):
        return [usual[0], "install", *usual[2:]]
    return usual


def _fits(pattern: str, word: str) -> bool:
    if "*" not in pattern:
        return pattern == word
    first, *middle, last = pattern.split("*")
    place = len(first)
    for piece in middle:
        if (place := word.find(piece, place)) < 0:
            return False
        place += len(piece)
    return word.startswith(first) and word[place:].endswith(last)


def _runs(wanted: shell.Words, words: shell.Words) -> bool:
    start = next(iter(shell.starts(wanted)), 0)
    name = shell.program(wanted[start])
    if "*" not in name and not any(name in word for word in words):
        return False
    arguments = wanted[:start] + wanted[start + 1 :]
    places = shell.starts(words)
    if arguments and places and shell.program(words[places[-1]]) not in _RUN_NO_OTHER:
        places = list(range(len(words)))  # as after `docker compose exec api` or `ssh host`
    places = [place for place in places if _fits(name, shell.program(words[place]))]
    return any(_has_arguments(name, arguments, words, place) for place in places[:20])


def _has_arguments(name: str, wanted: shell.Words, words: shell.Words, place: int) -> bool:
    given = words[place + 1 :]
    if "--help" in given and "--help" not in wanted:
        return False
    flags = _flags(given)
    for flag in _flags(wanted, spelled_out=False):
        if not any(_fits(flag, other) for other in flags):
            return False
    for assignment in filter(shell.is_assignment, wanted):
        if not any(_fits(assignment, word) for word in words):
            return False
    names = [word for word in wanted if word[:1] != "-" and not shell.is_assignment(word)]
    if names and name in shell.WITH_SUBCOMMANDS and not _is_subcommand(names[0], given):
        return False
    remaining = iter(given)
    return all(any(map(_same_argument(word), remaining)) for word in names)


def _same_argument(pattern: str) -> Callable[[str], bool]:
    def plain(word: str) -> str:
        return word.removeprefix("./").rstrip("/") or word

    return lambda word: _fits(plain(pattern), plain(word))


def _is_subcommand(pattern: str, words: shell.Words) -> bool:
    """`git -C api push` pushes, and `git stash push` does not."""
    for before, word in zip(["", *words], words, strict=False):
        if _fits(pattern, word):
            return True
        if word[:1] not in "-+" and before[:1] != "-":
            return False
    return False


def _flags(words: shell.Words, *, spelled_out: bool = True) -> set[str]:
    flags = set()
    for word in words:
        if word.startswith("--"):
            flags.add(_SAME_FLAGS.get(word, word))
            if spelled_out:
                flags.update((word, word.partition("=")[0]))
        elif word.startswith("-"):
            is_cluster = word[1:].isalpha() and len(word) <= 5
            flags.update([f"-{letter}" for letter in word[1:]] if is_cluster else [word])
    return flags


Reason = Literal["guard", "command", "file", "error", "subtree"]

MOST_DERIVED = 3
MOST_FOR_A_SUBTREE = 5
_DERIVED_CANDIDATES = 100
_MOST_FILES = 50


@dataclass(frozen=True, slots=True)
class TriggeredNote:
    found: SearchHit
    reason: Reason


class ToolCall:
    """One use of a tool, in the terms that triggers match."""

    def __init__(self, context: Context, event: HookEvent, error: str) -> None:
        self._context, self._event = context, event
        self.commands = commands_run(event.command)
        self.error = fold(error)
        self._fires: dict[tuple[str, str], bool] = {}

    @cached_property
    def files(self) -> list[str]:
        """From the root of the working tree, where they are in it."""
        named = [word for words in self.commands for word in words if is_path(word)]
        folder = self._folders[-1]
        paths = [*self._event.files, *(p if p[:1] == "/" else f"{folder}/{p}" for p in named)]
        return [in_tree(self._context, path) or path[:1000] for path in paths[:_MOST_FILES]]

    @cached_property
    def places(self) -> list[str]:
        """What in the working tree the call is about."""
        if not self.commands:
            return self.files
        folders = (in_tree(self._context, folder) for folder in self._folders)
        return [*self.files, *filter(None, folders)]

    @cached_property
    def _folders(self) -> list[str]:
        folders = ["."]
        for words in self.commands[:_MOST_FILES]:
            for before, word in itertools.pairwise(words):
                if before in ("cd", "pushd", "-C", "--prefix", "--cwd"):
                    folders.append(word if word[:1] == "/" else f"{folders[-1]}/{word}")
                    break
        return folders[1:] or folders

    def facets(self, *, derived: bool) -> set[Facet]:
        """Those of the named or the derived triggers that this call may fire."""
        command = " ".join(word for words in self.commands for word in words)
        texts = {"command": command, "file": " ".join(self.files), "error": self.error}
        return {
            facets.trigger(on, word, derived=derived)
            for on, text in texts.items()
            if text
            for word in ("*", *trigger_words(text.replace("*", " ")))
        }

    def reason(self, trigger: Trigger) -> Reason | None:
        if (key := (trigger.on, trigger.pattern)) not in self._fires:
            self._fires[key] = self._matches(trigger)
        fires = self._fires[key]
        may_stop = self._event.can_stop and (trigger.on == "command" or self._event.writes)
        if fires and may_stop and trigger.guard and not trigger.derived:
            return "guard"
        return trigger.on if fires else None

    def _matches(self, trigger: Trigger) -> bool:
        if trigger.on == "command":
            return matches_command(trigger.pattern, self.commands)
        if trigger.on == "file":
            return any(matches_file(trigger.pattern, file) for file in self.files)
        return bool(self.error) and matches_error(trigger.pattern, self.error)


def find_triggered(sources: Sources, call: ToolCall) -> list[TriggeredNote]:
    """Guards first, then other named triggers, the closest derived ones, and a subtree's notes."""
    named = _find_matching(sources, call, derived=False)
    derived = _find_matching(sources, call, derived=True)
    local = []
    if subtrees := {facets.subtree(above) for place in call.places for above in ancestors(place)}:
        found = map(SearchHit, sources.newest(notes.DELIVERABLE.having_any(subtrees), 50))
        # A note that names its own moments waits for them.
        plain = [hit for hit in found if all(t.derived for t in hit.stored.memory.triggers)]
        local = [TriggeredNote(hit, "subtree") for hit in plain[:MOST_FOR_A_SUBTREE]]
    first: dict[str, TriggeredNote] = {}
    for note in (*named, *derived[:MOST_DERIVED], *local):
        first.setdefault(note.found.stored.id, note)
    return list(first.values())


def _find_matching(sources: Sources, call: ToolCall, *, derived: bool) -> list[TriggeredNote]:
    if not (wanted := call.facets(derived=derived)):
        return []
    count = _DERIVED_CANDIDATES if derived else None
    filter = notes.DELIVERABLE.having_any(wanted)
    if not derived:  # a named trigger outlives its note, and brings the one that took its place
        filter = replace(filter, superseded=None)
    ranked = []
    for found in map(SearchHit, sources.newest(filter, count)):
        memory = found.stored.memory
        if memory.subtree and not any(within(place, memory.subtree) for place in call.places):
            continue
        for trigger in memory.triggers:
            if trigger.derived == derived and (reason := call.reason(trigger)):
                closeness = len(trigger.pattern.replace("/", " ").split()) - (
                    "*" in trigger.pattern
                )
                ranked.append((reason != "guard", -closeness, TriggeredNote(found, reason)))
    return [note for *_, note in sorted(ranked, key=lambda entry: entry[:2])]


def notes_triggered_by(context: Context, text: str) -> list[SearchHit]:
    """The notes that `text` triggers as a command, a path or an error. Guards come first."""
    text, sources = text.strip(), notes.open_deliverable(context)
    event = HookEvent(
        "before_tool", "", "", command=text, files=(text,), writes=True, can_stop=True
    )
    found = [note.found for note in find_triggered(sources, ToolCall(context, event, text))]
    return notes.deliverable(sources, found)

"""Finds the notes that a command, a file or an error triggers."""

import itertools
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Literal

from byheart import limits
from byheart.domain import facets
from byheart.domain.facets import Facet
from byheart.domain.records import Memory, Trigger, trigger_words
from byheart.hooks import code, notes
from byheart.hooks.events import HookEvent
from byheart.memory.context import Context, ancestors, in_tree, within
from byheart.memory.search import SearchHit, Sources
from byheart.memory.stored import StoredMemory, is_team_id
from byheart.memory.triggers import (
    is_path,
    mentions,
    reverses,
    states_a_change,
)
from byheart.projects.git import current_branch, superprojects
from byheart.search import catching_up_once
from byheart.text import shell

_SAME_FLAGS = {"--force": "-f", "--recursive": "-r", "--all": "-a", "--volumes": "-v"}
_SAME_PROGRAMS = {
    "docker-compose": ["docker", "compose"],
    "gradle": ["gradlew"],
    "gradlew": ["gradle"],
    "mvn": ["mvnw"],
    "mvnw": ["mvn"],
    "pip3": ["pip"],
    "python3": ["python"],
}
_PRINTING = frozenset(["bat", "cat", "get-content", "head", "nl", "sed", "type"])
_CHANGE_NOTHING = frozenset(["--dry-run", "--list", "--version"])
_LISTING_SUBCOMMANDS = frozenset(["list", "ls", "show", "status"])
_RUN_NO_OTHER = shell.LOOKING | {"gh", "git", "uv"}
"""`git rm` is not `rm`, nor is `uv pip` `pip`."""
_WORD_CHARACTER = re.compile(r"[a-z0-9_]")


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
    usual = [part for word in words for part in _SAME_PROGRAMS.get(shell.program(word), [word])]
    if "gradle" in usual or "gradlew" in usual:  # `:app:publish` is a `publish`
        return [word.rpartition(":")[2] or word for word in usual]
    if "rm" in usual:
        return [word.replace("R", "r") if word[:1] == "-" else word for word in usual]
    if "push" in usual and any(word[:1] == "+" for word in usual):
        return [*(word.removeprefix("+") for word in usual), "--force"]
    if usual[:2] in (["npm", "i"], ["pnpm", "i"]):
        return [usual[0], "install", *usual[2:]]
    return usual


def _recommends(text: str, program: str, pattern: str) -> bool:
    """Whether the text has this program for the pattern's job, as in `Use mvnw, never mvn`."""
    return program in text and any(
        len(mention.command) == 1 or matches_command(pattern, [_usual_spelling(mention.command)])
        for mention in mentions(text[: limits.SHORT_NOTE_CHARACTERS])
        if shell.program(mention.command[0]) == program
    )


def _git_arguments(words: shell.Words, *subcommands: str) -> shell.Words | None:
    """What follows the subcommand, if the words run git with one of these."""
    run = shell.strip_wrappers(words)
    if run and shell.program(run[0]) == "git":
        for subcommand in subcommands:
            if _is_subcommand(subcommand, run[1:]):
                return run[run.index(subcommand) + 1 :]
    return None


def _spell_out_push(arguments: shell.Words, branch: str) -> shell.Words:
    """A `git push` from this branch, with the remote and each branch that it writes to."""
    options = [word for word in arguments if word[:1] == "-"]
    # `2>&1` and `> log` leave words that are no refs.
    names = [word for word in arguments if word[:1] not in "-/" and not word.isdigit()]
    remote, *refs = names or ["origin"]
    targets = [ref.lstrip("+").rpartition(":")[2].removeprefix("refs/heads/") for ref in refs]
    if not refs and "--tags" not in options:
        targets = [branch]
    targets = [branch if target in ("HEAD", "@") else target for target in targets]
    return ["git", "push", *options, remote, *filter(None, targets)]


def _changes_nothing(words: shell.Words, pattern: str) -> bool:
    """Whether it only lists or rehearses what the pattern names, as `git stash list` does."""
    named = pattern.split()
    if any(word in _CHANGE_NOTHING and word not in named for word in words):
        return len(named) > 1
    if named in (["git", "tag"], ["git", "branch"]) and named[1] in words:
        rest = words[words.index(named[1]) + 1 :]
        return "-l" in rest or all(word[:1] in "-/" or word.isdigit() for word in rest)
    has_subcommand = len(named) > 1 and shell.program(named[0]) in shell.WITH_SUBCOMMANDS
    return has_subcommand and any(
        before == named[-1] and word in _LISTING_SUBCOMMANDS
        for before, word in itertools.pairwise(words)
    )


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
    if "*" not in name and not any(name in word.lower() for word in words):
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
_MOST_OPENED = 3


@dataclass(frozen=True, slots=True)
class TriggeredNote:
    found: SearchHit
    reason: Reason


class ToolCall:
    """One use of a tool, in the terms that triggers match."""

    def __init__(self, context: Context, event: HookEvent, error: str) -> None:
        self._context, self._event = context, event
        self.commands = shell.commands_in(event.command)
        self.error = fold(error)

    @cached_property
    def _respellings(self) -> list[tuple[shell.Words, set[str]]]:
        """Other spellings of the commands, each with the programs that it has replaced."""
        found = [
            (usual, _SAME_PROGRAMS.keys() & map(shell.program, words))
            for words in self.commands
            if (usual := _usual_spelling(words)) != words
        ]
        branch = None
        for place, words in enumerate(self.commands[:_MOST_FILES]):
            if (switch := _git_arguments(words, "checkout", "switch")) and "--" not in switch:
                target = next((word for word in switch if word[:1] != "-"), "")
                branch = branch if target == "." or is_path(target) else target
            elif (push := _git_arguments(words, "push")) is not None:
                current = self._branch_at(place) if branch is None else branch
                found.append((_spell_out_push(push, current), set()))
        return found

    def _branch_at(self, place: int) -> str:
        """The branch of the working tree in which that command runs. Empty if it is unknown."""
        start, inner = self._context.caller.folder, _folders(self.commands[: place + 1])[-1]
        if start is None or not os.path.isdir(folder := start / inner):  # noqa: PTH112 (never raises)
            return ""
        workspace = self._context.engine.projects.workspace(folder)
        return current_branch(workspace.root) if workspace else ""

    @cached_property
    def files(self) -> list[str]:
        """From the root of the working tree, where they are in it."""
        named = [
            word.replace("\\", "/") for words in self.commands for word in words if is_path(word)
        ]
        folder = _folders(self.commands)[-1]
        paths = [*self._event.files, *(p if p[:1] == "/" else f"{folder}/{p}" for p in named)]
        return [in_tree(self._context, path) or path[:1000] for path in paths[:_MOST_FILES]]

    @property
    def opened_files(self) -> list[str]:
        """The files that a tool reads or edits, or that a command prints, as some clients read."""
        prints = any(shell.program(words[0]) in _PRINTING for words in self.commands[:2])
        return self.files if self._event.files or prints else []

    @cached_property
    def places(self) -> list[str]:
        """What in the working tree the call is about."""
        if not self.commands:
            return self.files
        folders = (in_tree(self._context, folder) for folder in _folders(self.commands))
        return [*self.files, *filter(None, folders)]

    def facets(self, *, derived: bool) -> set[Facet]:
        """The facets of the named or the derived triggers that this call may fire."""
        commands = [*self.commands, *(words for words, _ in self._respellings)]
        command = " ".join(word for words in commands for word in words)
        texts = {"command": command, "file": " ".join(self.files), "error": self.error}
        return {
            facets.trigger(on, word, derived=derived)
            for on, text in texts.items()
            if text
            for word in ("*", *trigger_words(text.replace("*", " ")))
        }

    def reason(self, trigger: Trigger, memory: Memory) -> Reason | None:
        """Why this trigger of the note fires. None if it does not."""
        pattern = trigger.pattern
        may_stop = self._event.can_stop and trigger.guard and not trigger.derived
        if trigger.on == "error":
            return "error" if self.error and matches_error(pattern, self.error) else None
        if trigger.on == "file":
            if not any(matches_file(pattern, file) for file in self._files_for(memory)):
                return None
            return "guard" if may_stop and self._event.writes else "file"
        commands = self._commands_for(memory, pattern)
        if not matches_command(pattern, commands):
            return None
        changing = [words for words in commands if not _changes_nothing(words, pattern)]
        return "guard" if may_stop and matches_command(pattern, changing) else "command"

    def _files_for(self, memory: Memory) -> list[str]:
        """The call's files, without those that a pattern such as `!old/**` excludes."""
        excluded = [
            trigger.pattern[1:]
            for trigger in memory.triggers
            if trigger.on == "file" and trigger.pattern.startswith("!")
        ]
        return [
            file for file in self.files if not any(matches_file(glob, file) for glob in excluded)
        ]

    def _commands_for(self, memory: Memory, pattern: str) -> list[shell.Words]:
        """The call's commands and their other spellings, except those that the note tells apart."""
        return self.commands + [
            words
            for words, replaced in self._respellings
            if not any(_recommends(memory.text, program, pattern) for program in replaced)
        ]

    def in_superprojects(self) -> list[tuple[Sources, "ToolCall"]]:
        """The same call as each project sees it that has the caller's as a submodule."""
        root = self._context.working_tree if self._event.can_stop else None
        outer = (
            [self._context.as_caller(project=top) for top in superprojects(root)] if root else []
        )
        return [
            (notes.open_deliverable(context), ToolCall(context, self._event, ""))
            for context in outer
            if context.policy != "off"
        ]


def _folders(commands: list[shell.Words]) -> list[str]:
    """The folders that the commands change to, in order, or else the caller's own."""
    folders = ["."]
    for words in commands[:_MOST_FILES]:
        for before, word in itertools.pairwise(words):
            if before in ("cd", "pushd", "Set-Location", "-C", "--prefix", "--cwd"):
                folder = word.replace("\\", "/")
                is_absolute = folder[:1] == "/" or folder[1:3] == ":/"
                folders.append(folder if is_absolute else f"{folders[-1]}/{folder}")
                break
    return folders[1:] or folders


@catching_up_once()
def find_triggered(sources: Sources, call: ToolCall) -> list[TriggeredNote]:
    """The notes that the call triggers.

    In order: guards, named triggers, notes on the code, derived triggers, a subtree's notes.
    """
    named = _find_matching(sources, call, derived=False)
    for outer, same_call in call.in_superprojects():
        found_there = _find_matching(outer, same_call, derived=False)
        named += [note for note in found_there if note.reason == "guard"]
    derived = _find_matching(sources, call, derived=True)
    local = []
    if subtrees := {facets.subtree(above) for place in call.places for above in ancestors(place)}:
        found = map(SearchHit, sources.newest(notes.DELIVERABLE.having_any(subtrees), 50))
        # A note that names its own moments waits for them.
        plain = [hit for hit in found if all(t.derived for t in hit.stored.memory.triggers)]
        local = [TriggeredNote(hit, "subtree") for hit in plain[:MOST_FOR_A_SUBTREE]]
    on_code = [
        TriggeredNote(SearchHit(note), "file")
        for file in call.opened_files[:_MOST_OPENED]
        for note in code.find_notes_on(sources, file)
    ]
    first: dict[str, TriggeredNote] = {}
    for note in (*named, *on_code, *derived[:MOST_DERIVED], *local):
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
            if trigger.derived == derived and (reason := call.reason(trigger, memory)):
                if reason == "guard" and (newer := _find_reversal(sources, found.stored, trigger)):
                    ranked.append((True, 0, TriggeredNote(newer, trigger.on)))
                    continue
                closeness = len(trigger.pattern.replace("/", " ").split()) - (
                    "*" in trigger.pattern
                )
                ranked.append((reason != "guard", -closeness, TriggeredNote(found, reason)))
    return [note for *_, note in sorted(ranked, key=lambda entry: entry[:2])]


def _find_reversal(sources: Sources, rule: StoredMemory, guard: Trigger) -> SearchHit | None:
    """A later note of the user's that allows what the guard stops.

    It must be in their own words, or say that something has changed: a note that merely tells
    how to run a command, or one that was imported, ends no guard.
    """
    caller = sources.context.caller
    for hit in sources.matches(guard.pattern, notes.DELIVERABLE, 20, signals="keywords"):
        stored, memory = hit.stored, hit.stored.memory
        is_own = stored.record.owner == caller.owner and not is_team_id(stored.id)
        is_meant = memory.is_captured_rule or (not memory.source and states_a_change(memory.text))
        if (
            is_own
            and is_meant
            and stored.age_order > rule.age_order
            and memory.subtree in (None, rule.memory.subtree)
            and reverses(memory.text, rule.memory.text, guard)
        ):
            return SearchHit(stored)
    return None


def notes_triggered_by(context: Context, text: str) -> list[SearchHit]:
    """The notes that `text` triggers as a command, a path or an error. Guards come first."""
    text, sources = text.strip(), notes.open_deliverable(context)
    event = HookEvent(
        "before_tool", "", "", command=text, files=(text,), writes=True, can_stop=True
    )
    found = [note.found for note in find_triggered(sources, ToolCall(context, event, text))]
    return notes.deliverable(sources, found)

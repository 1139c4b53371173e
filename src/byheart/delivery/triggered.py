"""The notes that a command, a file or an error calls up."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from byheart.delivery import notes, patterns
from byheart.delivery.events import Event
from byheart.memory.context import Context
from byheart.memory.places import ancestors, in_tree, within
from byheart.memory.recalling import Found
from byheart.memory.triggers import is_path
from byheart.records import Trigger, trigger_words

Reason = Literal["guard", "command", "file", "error", "subtree"]

MOST_DERIVED = 3
MOST_FOR_A_SUBTREE = 5
_DERIVED_CANDIDATES = 100
_MOST_FILES = 50


@dataclass(frozen=True, slots=True)
class Fired:
    found: Found
    reason: Reason


class Call:
    """One use of a tool, in the terms that triggers match."""

    def __init__(self, context: Context, event: Event, error: str) -> None:
        self._context, self._event = context, event
        self.commands = patterns.commands_run(event.command)
        self.error = patterns.folded(error)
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

    def facets(self) -> set[str]:
        command = " ".join(word for words in self.commands for word in words)
        texts = {"command": command, "file": " ".join(self.files), "error": self.error}
        return {
            f"{on}:{word}"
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
            return patterns.matches_command(trigger.pattern, self.commands)
        if trigger.on == "file":
            return any(patterns.matches_file(trigger.pattern, file) for file in self.files)
        return bool(self.error) and patterns.matches_error(trigger.pattern, self.error)


def fired(context: Context, call: Call) -> list[Fired]:
    """Guards first, then other named triggers, the closest derived ones, and a subtree's notes."""
    if not (facets := call.facets()):
        return []
    named = _matching(context, call, {f"on:{facet}" for facet in facets}, derived=False)
    derived = _matching(context, call, {f"quotes:{facet}" for facet in facets}, derived=True)
    local = []
    if subtrees := {f"subtree:{above}" for place in call.places for above in ancestors(place)}:
        found = notes.labelled(context, notes.current(any_of=subtrees), 50)
        # A note that names its own moments waits for them.
        plain = [one for one in found if all(t.derived for t in one.stored.memory.triggers)]
        local = [Fired(one, "subtree") for one in plain[:MOST_FOR_A_SUBTREE]]
    first: dict[str, Fired] = {}
    for one in (*named, *derived[:MOST_DERIVED], *local):
        first.setdefault(one.found.stored.id, one)
    return list(first.values())


def _matching(context: Context, call: Call, facets: set[str], *, derived: bool) -> list[Fired]:
    count = _DERIVED_CANDIDATES if derived else None
    # A named trigger outlives its note: it then brings the note that took its place.
    filter = notes.current(any_of=facets, superseded=False if derived else None)
    ranked = []
    for found in notes.labelled(context, filter, count):
        memory = found.stored.memory
        if memory.subtree and not any(within(place, memory.subtree) for place in call.places):
            continue
        for trigger in memory.triggers:
            if trigger.derived == derived and (reason := call.reason(trigger)):
                closeness = len(trigger.pattern.replace("/", " ").split()) - (
                    "*" in trigger.pattern
                )
                ranked.append((reason != "guard", -closeness, Fired(found, reason)))
    return [one for *_, one in sorted(ranked, key=lambda entry: entry[:2])]

"""The parts that `byheart install` writes into clients' files, and removes again."""

import os
import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from byheart.install import launcher
from byheart.install.files import ConfigFile
from byheart.install.jsonc import Jsonc, Keys, comments_in
from byheart.relay.variables import TOOLS_VARIABLE

FoundEmpty = dict[str, str]
"""`InstallState.found_empty`."""

SIGNATURE = "Written by `byheart install`, which overwrites edits"
_BEGIN, _END = "<!-- byheart:begin -->", "<!-- byheart:end -->"
_OUR_TABLE = re.compile(
    r"^\[mcp_servers\.byheart[.\]].*\n?(?:(?:[ \t\r]*(?:#.*)?\n)*+[ \t]*+[^\[\s#].*\n?)*", re.M
)


@dataclass(frozen=True)
class ConfigPart(ABC):
    path: Path
    role: str

    @property
    def slot(self) -> tuple[str, str]:
        """Equal for parts that two clients share."""
        return os.path.realpath(self.path), self.role

    @abstractmethod
    def put(self, file: ConfigFile, found_empty: FoundEmpty) -> None: ...

    @abstractmethod
    def remove(self, file: ConfigFile, found_empty: FoundEmpty) -> None: ...


@dataclass(frozen=True)
class OwnFile(ConfigPart):
    """A whole file that only byheart writes."""

    text: str

    def put(self, file: ConfigFile, found_empty: FoundEmpty) -> None:
        if file.text and SIGNATURE not in file.text:
            raise ValueError("byheart did not write it")
        file.text = self.text.replace("\n", file.newline)

    def remove(self, file: ConfigFile, found_empty: FoundEmpty) -> None:
        if file.text and SIGNATURE in file.text:
            file.text = ""


@dataclass(frozen=True)
class MarkdownBlock(ConfigPart):
    """Marked lines in a Markdown file that others write in too."""

    text: str

    def put(self, file: ConfigFile, found_empty: FoundEmpty) -> None:
        block = f"{_BEGIN}\n{self.text}{_END}"
        if found := self._find(file):
            before, after = found.string[: found.start()], found.string[found.end(1) :]
            file.text = before + block.replace("\n", file.newline) + after
        else:
            file.append(block + "\n")

    def remove(self, file: ConfigFile, found_empty: FoundEmpty) -> None:
        if found := self._find(file):
            file.cut(*found.span())

    def _find(self, file: ConfigFile) -> re.Match[str] | None:
        text = file.text or ""
        found = re.search(rf"({_BEGIN}.*{_END})(\r?\n)?", text, re.S)
        if not text.count(_BEGIN) == text.count(_END) == bool(found):
            raise ValueError(f"it should hold {_BEGIN} and then {_END}, once each")
        return found


@dataclass(frozen=True)
class ServerEntry(ConfigPart):
    """The MCP entry. Keys that the user adds to it stay, and so does an entry made by hand."""

    table: str
    entry: dict[str, Any]
    variables: dict[str, str]
    """Ours among those of its `env`. An empty one is taken out."""

    def found(self, file: ConfigFile) -> dict[str, Any] | None:
        entry: dict[str, Any] | None = _json(file).get((self.table, "byheart"))
        return entry

    def command_line(self, file: ConfigFile) -> list[str]:
        """The command line that the file holds, if any."""
        entry = self.found(file) or {}
        if not isinstance(entry, dict) or not isinstance(entry.get("args", []), list):
            raise ValueError(f"`{self.table}.byheart` is not a server's entry")
        command = entry.get("command", [])
        words = command if isinstance(command, list) else [command, *entry.get("args", [])]
        return list(map(str, words))

    def tools(self, file: ConfigFile) -> str:
        """The toolsets that the entry asks for."""
        if "--tools" in (words := self.command_line(file))[:-1]:
            return words[words.index("--tools") + 1]
        variables = (self.found(file) or {}).get("env")
        return str(variables.get(TOOLS_VARIABLE, "")) if isinstance(variables, dict) else ""

    def is_hand_written(self, file: ConfigFile) -> bool:
        return bool(self.found(file)) and not launcher.is_ours(self.command_line(file))

    def put(self, file: ConfigFile, found_empty: FoundEmpty) -> None:
        if not self.is_hand_written(file):
            with _adding(file, (self.table,), found_empty) as json:
                for key, value in self.entry.items():
                    json.set((self.table, "byheart", key), value)
                for name, value in self.variables.items():
                    keys = (self.table, "byheart", "env", name)
                    if value:
                        json.set(keys, value)
                    elif json.get(keys) is not None:
                        json.remove(keys)

    def remove(self, file: ConfigFile, found_empty: FoundEmpty) -> None:
        if launcher.is_ours(self.command_line(file)):
            _remove(file, (self.table, "byheart"), found_empty)


@dataclass(frozen=True)
class TomlServer(ServerEntry):
    def found(self, file: ConfigFile) -> dict[str, Any] | None:
        servers = tomlkit.parse(file.text or "").unwrap().get(self.table, {})
        if not isinstance(servers, dict):
            raise ValueError(f"`{self.table}` is not a table")
        return servers.get("byheart")

    def put(self, file: ConfigFile, found_empty: FoundEmpty) -> None:
        if self.is_hand_written(file):
            return
        document = tomlkit.parse(file.text or "")
        servers: Any = document.get(self.table)
        if found := self.found(file):
            for key, value in self.entry.items():
                if found.get(key) != value:
                    servers["byheart"][key] = value
            file.text = document.as_string()
        elif isinstance(servers, tomlkit.items.InlineTable):
            servers["byheart"] = self.entry
            file.text = document.as_string()
        else:
            file.append(tomlkit.dumps({self.table: {"byheart": self.entry}}))
        self.found(file)  # it must still parse

    def remove(self, file: ConfigFile, found_empty: FoundEmpty) -> None:
        if not (file.text and launcher.is_ours(self.command_line(file))):
            return
        document: Any = tomlkit.parse(file.text)
        del document[self.table]["byheart"]
        deleted = document.as_string()
        # That took the comments below the table too, so cutting its lines is tried first.
        while found := _OUR_TABLE.search(file.text):
            file.cut(*found.span())
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(file.text) == tomllib.loads(deleted):
                return
        file.text = deleted


@dataclass(frozen=True)
class HookEntries(ConfigPart):
    """byheart's hooks, among the user's own in a JSON file."""

    within: Keys
    """Where the events are."""
    wanted: dict[Keys, list[dict[str, Any]]]
    """Our entries in each list."""
    header: dict[str, Any] = field(default_factory=dict)
    """What a new file needs besides."""

    def commands(self, file: ConfigFile) -> list[str]:
        json = _json(file)
        return [_command_of(json.get(keys)) for keys in self._handlers(json)]

    def events(self, file: ConfigFile) -> set[str]:
        """The events that have a hook of ours."""
        json, depth = _json(file), len(self.within)
        # A client lists hooks under their events, or else each hook names its own.
        return {
            str(keys[depth] if keys[depth + 1 :] else json.get((*keys, "trigger")))
            for keys in self._handlers(json)
        }

    def put(self, file: ConfigFile, found_empty: FoundEmpty) -> None:
        json = _json(file)
        ours = list(self._handlers(json))
        # Left in place if they are right: Codex ties its trust in a hook to its position.
        if len(ours) == sum(map(len, self.wanted.values())) and all(
            entry in json.items(keys) for keys, entries in self.wanted.items() for entry in entries
        ):
            return
        self.remove(file, found_empty)
        for keys, entries in self.wanted.items():
            with _adding(file, keys, found_empty) as json:
                if not json.data:
                    for key, value in self.header.items():
                        json.set((key,), value)
                json.items(keys)
                for entry in entries:
                    json.append(keys, entry)

    def remove(self, file: ConfigFile, found_empty: FoundEmpty) -> None:
        while keys := next(self._handlers(json := _json(file)), None):
            in_a_group = len(keys) > len(self.within) + 2
            if in_a_group and len(json.items(keys[:-1])) == 1:
                keys = keys[:-2]
            _remove(file, keys, found_empty, self.header)

    def _handlers(self, json: Jsonc) -> Iterator[Keys]:
        events = json.get(self.within)
        if isinstance(events, dict):
            lists = [(*self.within, name) for name in events if isinstance(events[name], list)]
        else:
            lists = [self.within]
        for keys in lists:
            for number, entry in enumerate(json.items(keys)):
                if launcher.is_hook(_command_of(entry)):
                    yield *keys, number
                elif isinstance(entry, dict):
                    for inner, handler in enumerate(json.items((*keys, number, "hooks"))):
                        if launcher.is_hook(_command_of(handler)):
                            yield *keys, number, "hooks", inner


@dataclass(frozen=True)
class ListEntry(ConfigPart):
    """One item of a list in a JSON file."""

    keys: Keys
    item: str

    def put(self, file: ConfigFile, found_empty: FoundEmpty) -> None:
        with _adding(file, self.keys, found_empty) as json:
            if self.item not in json.items(self.keys):
                json.append(self.keys, self.item)

    def remove(self, file: ConfigFile, found_empty: FoundEmpty) -> None:
        if self.item in (items := _json(file).items(self.keys)):
            _remove(file, (*self.keys, items.index(self.item)), found_empty)


def _command_of(entry: Any) -> Any:
    handler = entry.get("action", entry) if isinstance(entry, dict) else None
    return handler.get("command") if isinstance(handler, dict) else None


def _json(file: ConfigFile) -> Jsonc:
    blank = not (file.text and file.text.strip())
    return Jsonc("{}" + file.newline if blank else str(file.text), file.newline)


def _place(file: ConfigFile, keys: Keys) -> str:
    return f"{file.path}#{'.'.join(map(str, keys))}"


@contextmanager
def _adding(file: ConfigFile, keys: Keys, found_empty: FoundEmpty) -> Iterator[Jsonc]:
    json = _json(file)
    for place in (keys[:depth] for depth in range(len(keys) + 1)):
        if file.text and file.text.strip() and json.get(place) is not None:
            bare = not place and json.data.keys() == {"version"}
            if bare or not json.get(place):
                found_empty[_place(file, place)] = json.source(place)
    yield json
    file.text = json.text


def _remove(file: ConfigFile, keys: Keys, found_empty: FoundEmpty, header: object = None) -> None:
    """Containers that this empties go too, unless they hold a comment or were there before."""
    json = _json(file)
    json.remove(keys)
    for place in (keys[:depth] for depth in reversed(range(len(keys)))):
        if (rest := json.get(place)) and (place or rest != header):
            break
        source, before = json.source(place), found_empty.pop(_place(file, place), "")
        if before and comments_in(source) == comments_in(before):
            json.set_source(place, before)
        if before or comments_in(source if place else json.text):
            break
        if not place:
            file.text = ""
            return
        json.remove(place)
    file.text = json.text

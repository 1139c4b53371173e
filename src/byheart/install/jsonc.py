"""Edits JSON with comments in place: every character outside the edit stays as it was."""

import json
import re
from dataclasses import dataclass
from typing import Any

Keys = tuple[str | int, ...]

_SPACE = " \t\r\n"
"""Any other space can only be the end of a comment."""
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'  # one that is left open is read once, and refused later
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*[\s\S]*?(\*/|\Z)")
_LAST_COMMA = re.compile(rf"({_STRING}|[\[{{,]\s*,)|,(?=\s*[\]}}])")
_LINE_END = re.compile(r"[\r\n]")
_NEXT = re.compile(r"[^\s,:]")
_INDENT = re.compile(r'^([ \t]+)"', re.M)
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True)
class _Member:
    start: int
    """Where its key starts, if it has one."""
    value: int
    end: int


class Jsonc:
    def __init__(self, text: str, newline: str) -> None:
        self._newline = newline
        self._load(text)

    def get(self, keys: Keys) -> Any:
        """None where there is nothing."""
        value: Any = self.data
        for depth, key in enumerate(keys):
            if isinstance(key, str):
                if not isinstance(value, dict):
                    raise ValueError(f"`{'.'.join(map(str, keys[:depth]))}` is not an object")
                if key not in value:
                    return None
            value = value[key]
        return value

    def items(self, keys: Keys) -> list[Any]:
        value = self.get(keys)
        if not isinstance(value, list | None):
            raise ValueError(f"`{'.'.join(map(str, keys))}` is not a list")
        return value or []

    def source(self, keys: Keys) -> str:
        member = self._find(keys)
        return self.text[member.value : member.end]

    def set(self, keys: Keys, value: Any) -> None:
        parent = self.get(keys[:-1])
        if parent is None:
            self.set(keys[:-1], {keys[-1]: value})
        elif self.get(keys) is None and keys[-1] not in parent:  # `get` checks the parent
            self._add(keys[:-1], f"{json.dumps(keys[-1])}: ", value)
        elif parent[keys[-1]] != value:
            self.set_source(keys, self._spell(value, self._margin(self._find(keys).start)))

    def set_source(self, keys: Keys, source: str) -> None:
        member = self._find(keys)
        self._load(self.text[: member.value] + source + self.text[member.end :])

    def append(self, keys: Keys, value: Any) -> None:
        if self.get(keys) is None:
            self.set(keys, [value])
        else:
            self._add(keys, "", value)

    def remove(self, keys: Keys) -> None:
        text, member = self.text, self._find(keys)
        start, end = len(text[: member.start].rstrip(_SPACE)), member.end
        before = len(self._bare[:start].rstrip())
        after = len(text) - len(self._bare[end:].lstrip())
        below_a_comment = any(record[:2] == "//" for record in comments_in(text[before:start])[-1:])
        if below_a_comment and text[end:].partition("\n")[0].strip(" \t\r,"):
            start = member.start  # or the rest of the line would join a comment
        if text[after] == ",":
            self._load(text[:start] + text[end:after] + text[after + 1 :])
        elif text[before - 1] == ",":
            self._load(text[: before - 1] + text[before:start] + text[end:])
        else:
            self._load(text[:start] + text[end:])

    def _load(self, text: str) -> None:
        # Blanking keeps every offset, so the standard parser both checks and locates.
        self.text = text
        self._bare = _COMMENT.sub(_blank_out, text)
        self._plain = _LAST_COMMA.sub(lambda found: found[1] or " ", self._bare)
        try:
            self.data = json.loads(self._plain)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if not isinstance(self.data, dict):
            raise ValueError("it does not hold a JSON object")

    def _find(self, keys: Keys) -> _Member:
        start = self._next(0)
        member = _Member(start, start, len(self._plain.rstrip()))
        for key in keys:
            member = self._members(member)[key]
        return member

    def _members(self, container: _Member) -> dict[str | int, _Member]:
        members: dict[str | int, _Member] = {}
        position = container.value + 1
        while (start := self._next(position)) < container.end - 1:
            key, value = len(members), start
            if self._plain[container.value] == "{":
                key, position = _decode(self._plain, start)
                value = self._next(position)
            position = _decode(self._plain, value)[1]
            members[key] = _Member(start, value, position)
        return members

    def _next(self, position: int) -> int:
        found = _NEXT.search(self._plain, position)
        assert found
        return found.start()

    def _add(self, keys: Keys, label: str, value: Any) -> None:
        text, container = self.text, self._find(keys)
        close = container.end - 1
        tail = len(text[:close].rstrip(_SPACE))
        last = max(self._members(container).values(), key=lambda member: member.end, default=None)
        if last and not _LINE_END.search(text, container.value, close):
            piece = f" {label}{json.dumps(value, ensure_ascii=False)}"
        else:
            outer = self._margin(container.start)
            margin = self._margin(last.start) if last else outer + self._indent()
            piece = f"{self._newline}{margin}{label}{self._spell(value, margin)}"
            if not last and "\n" not in text[tail:close]:
                piece += self._newline + outer
        head = text[:tail]
        if last and "," in self._bare[last.end : close]:
            piece += ","
        elif last:
            head = f"{text[: last.end]},{text[last.end : tail]}"
        self._load(head + piece + text[tail:])

    def _spell(self, value: Any, margin: str) -> str:
        spelled = json.dumps(value, ensure_ascii=False, indent=self._indent())
        return spelled.replace("\n", self._newline + margin)

    def _indent(self) -> str:
        return found[1] if (found := _INDENT.search(self._plain)) else "  "

    def _margin(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]


def comments_in(text: str) -> list[str]:
    return [found[0] for found in _COMMENT.finditer(text) if not found[1]]


def _blank_out(found: re.Match[str]) -> str:
    if found[2] == "":
        raise ValueError("a comment is never closed")
    return found[1] or re.sub(r"[^\n]", " ", found[0])

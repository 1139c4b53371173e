"""The paths, symbols and snippets that a text appears to cite. The tree tells which are real."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from byheart.memory.anchors.source import name_of
from byheart.memory.anchors.syntax import NAME

MOST_CITATIONS = 24
_READ_CHARACTERS = 8000
_LONGEST_SNIPPET = 2000

# It opens with a set of characters, which lets the search skip most of a sentence.
_HINT = re.compile(
    r"[`_=/(.A-Zf](?:(?<=[`_=/(])|(?<=\.)\w\w|(?<=\w\w\.)[chrR]\b|(?<=[a-z][a-z][A-Z])|(?<=f)ile\b)"
)
_QUOTED = re.compile(r"```[^\n`]*\n(?P<fenced>.*?)```|`(?P<inline>[^`\n]+)`", re.DOTALL)
_SYMBOL = rf"{NAME}(?:(?:\.|::|\#){NAME})*"
_PLACE = re.compile(
    rf"""(?P<path>[\w./@\[\]+-]+?)
         (?::(?P<line>\d{{1,6}})(?:[:-]\d+)?|(?:\#|::?)(?P<symbol>{_SYMBOL})(?:\(\))?)?""",
    re.VERBOSE,
)
_FILE_NAME = re.compile(r"(?:\w\w\.[A-Za-z]\w{0,9}|/[\w.]*\w|\b[A-Z][a-z]+file)$")
_WHOLE_SYMBOL = re.compile(rf"({_SYMBOL})(\([\w ,.*]*\))?")
_ASSIGNMENT = re.compile(
    rf"""(?<![\w$-]){NAME}[ ]?=[ ]?(?:-?\d(?:[\w.]*\w)?|"[^"\n]*"|'[^'\n]*')"""
)
_DISTINCTIVE = re.compile(r"\w_\w|^_\w|^[a-z]{2,}[A-Z]")
_HUMPED = re.compile(r"[a-z][A-Z]")
_CODE_PUNCTUATION = re.compile(r"[=({]|\w: ")
_IDENTIFIER = re.compile(NAME)


@dataclass(frozen=True, slots=True)
class Citation:
    kind: Literal["path", "symbol", "snippet"]
    text: str
    anywhere: bool = True
    """Whether it is distinctive enough to seek beyond the files that the note names."""
    line: int | None = None

    @property
    def word(self) -> str:
        """What a file must hold to be worth a closer look."""
        return name_of(self.text) if self.kind == "symbol" else longest_word(self.text)


def longest_word(snippet: str) -> str:
    return max(_IDENTIFIER.findall(snippet), key=len, default="")


def citations(text: str) -> list[Citation]:
    text = text[:_READ_CHARACTERS]
    if not _HINT.search(text):
        return []
    found: list[Citation] = []
    for quoted in _QUOTED.finditer(text):
        code = (quoted["fenced"] or quoted["inline"] or "").strip()
        found += _in_code(code, is_block=bool(quoted["fenced"]))
    prose = _QUOTED.sub(" ", text)
    found += [Citation("snippet", one) for one in _ASSIGNMENT.findall(prose)]
    for chunk in _ASSIGNMENT.sub(" ", prose).split():
        if not chunk.isalpha() or not chunk[1:].islower() or chunk.endswith("file"):
            found += _in_prose(chunk.lstrip("(\"'*").rstrip(".,;:!?\"'*").removesuffix("'s"))
    found = list(dict.fromkeys(found))[:MOST_CITATIONS]
    return found if any(one.anywhere for one in found) else []


def given_citations(text: str) -> list[Citation]:
    """What a caller names outright: `path`, `path:line`, `path#symbol`, `path#snippet` or code."""
    path, _, code = text.strip().partition("#")
    if code and _PLACE.fullmatch(path):
        symbol = _WHOLE_SYMBOL.fullmatch(code)
        inner = Citation("symbol", symbol[1], False) if symbol else Citation("snippet", code, False)
        return [Citation("path", path), inner]
    found = [*_place(text.strip(), bare=True)]
    symbol = _WHOLE_SYMBOL.fullmatch(text.strip())
    return (
        [*found, Citation("symbol", symbol[1])] if symbol else found or [Citation("snippet", text)]
    )


def _in_code(code: str, *, is_block: bool) -> Iterator[Citation]:
    if len(code) > _LONGEST_SNIPPET:
        return
    yield from (place := list(_place(code)))
    symbol = None if is_block else _WHOLE_SYMBOL.fullmatch(code)
    if symbol:
        plain = symbol[1].isalpha() and not _HUMPED.search(code) and not code.istitle()
        yield Citation("symbol", symbol[1], bool(symbol[2]) or not plain)
    is_call = symbol and symbol[2] not in (None, "()")
    if (is_call or not (symbol or place)) and longest_word(code):
        yield Citation("snippet", code, bool(_CODE_PUNCTUATION.search(code)))


def _in_prose(chunk: str) -> Iterator[Citation]:
    chunk = chunk if "(" in chunk else chunk.rstrip(")")
    yield from _place(chunk)
    if symbol := _WHOLE_SYMBOL.fullmatch(chunk):
        if symbol[2] == "()" or _DISTINCTIVE.search(name_of(symbol[1])):
            yield Citation("symbol", symbol[1])
        elif _HUMPED.search(chunk) or "." in chunk or (chunk.isupper() and len(chunk) > 2):
            yield Citation("symbol", symbol[1], anywhere=False)


def _place(text: str, *, bare: bool = False) -> Iterator[Citation]:
    place = _PLACE.fullmatch(text.replace("\\", "/")) if len(text) < 300 else None
    if place and (bare or _FILE_NAME.search(place["path"])):
        line = int(place["line"]) if place["line"] else None
        yield Citation("path", place["path"], line=line)
        if place["symbol"]:
            yield Citation("symbol", place["symbol"], anywhere=False)

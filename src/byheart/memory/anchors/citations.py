"""Finds the paths, symbols and snippets that a note cites, and fingerprints the code there."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from posixpath import basename
from typing import Literal

from byheart.domain.records import Anchor
from byheart.errors import InvalidInput
from byheart.memory.anchors.source import NAME, SourceFile, is_prose, name_of
from byheart.memory.anchors.tree import Pace, WorkingTree, unhurried
from byheart.text.secrets import mask_secrets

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
    """A path, symbol or snippet that a note's text mentions."""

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
    """The paths, symbols and snippets in a note's text."""
    text = text[:_READ_CHARACTERS]
    if not _HINT.search(text):
        return []
    found: list[Citation] = []
    for quoted in _QUOTED.finditer(text):
        code = (quoted["fenced"] or quoted["inline"] or "").strip()
        found += _in_code(code, is_block=bool(quoted["fenced"]))
    prose = _QUOTED.sub(" ", text)
    found += [Citation("snippet", assignment) for assignment in _ASSIGNMENT.findall(prose)]
    for chunk in _ASSIGNMENT.sub(" ", prose).split():
        if not chunk.isalpha() or not chunk[1:].islower() or chunk.endswith("file"):
            found += _in_prose(chunk.lstrip("(\"'*").rstrip(".,;:!?\"'*").removesuffix("'s"))
    found = list(dict.fromkeys(found))[:MOST_CITATIONS]
    return found if any(citation.anywhere for citation in found) else []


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


MOST_ANCHORS = 12
_FEW_WORDS = 8
_MOST_ALTERNATIVES = 2
"""More nested definitions of one name are likely unrelated, such as each class's `close`."""
_TEST = re.compile(r"(?:^|[/._-])(?:tests?|specs?|fixtures|mocks?|examples?)[/._-]", re.IGNORECASE)
_WORD = re.compile(rb"[\w$\x80-\xff]+")
_ASSIGNED = re.compile(rf"(?:\w+ )*?(?:{NAME}\.)*[\"']?({NAME})[\"']? ?(?::|=(?!=))")


def find_anchors(
    tree: WorkingTree,
    notes: Sequence[Sequence[Citation]],
    pace: Pace | None = unhurried,
    near: str = "",
) -> list[tuple[Anchor, ...]]:
    """The anchors of each note, from one search of the tree.

    With no `pace`, only files that the notes name by their path are read. `near` is a folder
    from which paths may also start.
    """
    wanted = {citation for cited in notes for citation in cited if citation.kind == "path"}
    files = {
        citation: tree.read(citation.text) or (near and tree.read(near + citation.text))
        for citation in wanted
    }
    sources = {citation: source for citation, source in files.items() if source}
    paths: list[str] | None = None
    if pace and (unplaced := wanted - sources.keys()):
        paths = list(tree.paths(pace))
        sources |= _by_ending(tree, paths, unplaced)
    placed = [_in_named_files(cited, sources) for cited in notes]
    if pace and (sought := {citation for _, left in placed for citation in left}):
        elsewhere = _anywhere(tree, tree.paths(pace) if paths is None else paths, sought, pace)
        for anchors, left in placed:
            anchors += [elsewhere[citation] for citation in left if citation in elsewhere]
    return [tuple(dict.fromkeys(anchors))[:MOST_ANCHORS] for anchors, _ in placed]


def given_anchor(tree: WorkingTree, text: str, near: str = "") -> Anchor:
    """The anchor that a caller names. Given a whole file, any change to its code counts."""
    cited = given_citations(text)
    found = find_anchors(tree, [cited], None, near)[0] or find_anchors(tree, [cited])[0]
    must_be_inside = any(not citation.anywhere or citation.line for citation in cited)
    anchor = next(
        (
            citation
            for citation in found
            if citation.symbol or citation.snippet or not must_be_inside
        ),
        None,
    )
    if anchor is None:
        raise InvalidInput(
            f"In `anchors`, {text!r:.100} is not at one place in this working tree, or its file is "
            "ignored, binary or meant for secrets. Give `path`, `path#symbol` or `path#snippet`."
        )
    source = None if anchor.symbol or anchor.snippet else tree.read(anchor.path)
    return anchor.model_copy(update={"given": True} | ({"digest": source.digest} if source else {}))


def assigned_name(snippet: str) -> str | None:
    """`MAX_BATCH`, for `const MAX_BATCH = 50`."""
    assignment = _ASSIGNED.match(snippet)
    return assignment[1] if assignment else None


def anchor_in(source: SourceFile, citation: Citation) -> Anchor | None:
    """The anchor for a citation in this file, if the file has it."""
    if citation.kind == "symbol":
        owner = citation.text.removesuffix(name := name_of(citation.text)).rstrip(".:#")
        is_module = owner and name_of(owner) in re.split(r"[/.]", source.path)
        found = _symbol_anchor(source, citation.text)
        return found or (_symbol_anchor(source, name) if is_module else None)
    if ends := source.occurrences(citation.text):
        return Anchor(
            path=source.path,
            snippet=citation.text,
            ends_line=all(map(source.ends_line, ends)),
            lines="".join(sorted(source.surroundings(citation.text, ends[0]))),
            sketch=source.sketch,
        )
    # The note may spell the line in its own way, or say what the line is about to become.
    if not citation.anywhere and (assigned := assigned_name(citation.text)):
        return _symbol_anchor(source, assigned, citation.text)
    return None


def _symbol_anchor(source: SourceFile, symbol: str, snippet: str | None = None) -> Anchor | None:
    definitions = source.definitions(symbol)
    is_bare = bool(definitions and definitions[0].indent and symbol.isidentifier())
    if not definitions or (is_bare and len(definitions) > _MOST_ALTERNATIVES):
        return None
    block = source.block(definitions)
    return Anchor(
        path=source.path,
        symbol=symbol,
        snippet=snippet,
        sketch=source.sketch,
        digest=block.digest,
        lines=source.line_hashes(block),
    )


def _in_named_files(
    cited: Sequence[Citation], sources: dict[Citation, SourceFile]
) -> tuple[list[Anchor], list[Citation]]:
    """The anchors in the files that the note names, and the citations left to seek."""
    named = {citation: sources[citation] for citation in cited if citation in sources}
    names = {citation.text for citation in named}
    anchors, left = [], []
    for citation in cited:
        if citation.kind != "path" and citation.text not in names:
            here = Citation(citation.kind, citation.text, anywhere=False)
            found = list(filter(None, (anchor_in(source, here) for source in named.values())))
            anchors += found
            left += [citation] if citation.anywhere and not found else []
    for citation, source in named.items():
        if citation.line and (anchor := _line_anchor(source, citation.line)):
            anchors.append(anchor)
        elif all(anchor.path != source.path for anchor in anchors):
            anchors.append(Anchor(path=source.path, sketch=source.sketch))
    return anchors, left


def _line_anchor(source: SourceFile, number: int) -> Anchor | None:
    """The line's own text is kept, so a line with a secret is not anchored."""
    lines = source.code.split("\n")
    line = lines[number - 1].strip() if number <= len(lines) else ""
    if not 3 < len(line) < 300 or mask_secrets(line)[1] or line not in mask_secrets(source.code)[0]:
        return None
    return anchor_in(source, Citation("snippet", line))


def _by_ending(
    tree: WorkingTree, paths: list[str], cited: set[Citation]
) -> dict[Citation, SourceFile]:
    by_name = defaultdict(list)
    for path in paths:
        by_name[basename(path)].append(path)
    sources = {}
    for citation in cited:
        alike = by_name.get(basename(citation.text), ())
        ending = [path for path in alike if f"/{path}".endswith(f"/{citation.text}")]
        if len(ending) == 1 and (source := tree.read(ending[0])):
            sources[citation] = source
    return sources


def _anywhere(
    tree: WorkingTree, paths: Iterable[str], sought: set[Citation], pace: Pace
) -> dict[Citation, Anchor]:
    """Each citation that has one place in the tree, copies in tests aside."""
    by_word = defaultdict(set)
    for citation in sought:
        by_word[citation.word.encode()].add(citation)
    places: dict[Citation, dict[tuple[bool, bool], list[Anchor]]] = defaultdict(dict)
    for source, words in _holders(tree, paths, set(by_word), pace):
        for citation in (citation for word in words for citation in by_word[word]):
            is_test = bool(_TEST.search(source.path))
            if len(places[citation].get((False, False), ())) < 2 and (
                anchor := anchor_in(source, citation)
            ):
                is_minor = bool(anchor.symbol and source.definitions(anchor.symbol)[0].is_minor)
                places[citation].setdefault((is_minor, is_test), []).append(anchor)
    best = {citation: ranked[min(ranked)] for citation, ranked in places.items() if ranked}
    return {citation: found[0] for citation, found in best.items() if len(found) == 1}


def _holders(
    tree: WorkingTree, paths: Iterable[str], words: set[bytes], pace: Pace
) -> Iterator[tuple[SourceFile, list[bytes]]]:
    for path in paths:
        pace()
        if not is_prose(path) and (data := tree.peek(path)):
            many = len(words) > _FEW_WORDS
            held = words.intersection(_WORD.findall(data)) if many else words
            if (held_words := [word for word in held if word in data]) and (
                source := tree.read(path)
            ):
                yield source, held_words

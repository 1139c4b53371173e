"""Whether an anchor still holds in a tree, and if not, what the code says now."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from posixpath import basename, dirname, splitext

from byheart.clipping import clipped
from byheart.memory.anchors.citations import longest_word
from byheart.memory.anchors.finding import assigned_name
from byheart.memory.anchors.source import Definition, Source, name_of
from byheart.memory.anchors.syntax import is_prose
from byheart.memory.anchors.tree import Pace, Tree, unhurried
from byheart.memory.secrets import mask_secrets
from byheart.records import Anchor

SAME_FILE = 0.5
"""The share of a file's lines that must remain for it to be known under another name."""
_NOT_REWRITTEN = 0.25
_SHOWN_CHARACTERS = 120
_MASKED_AROUND = 4000
_TELLING_TOKENS = 12
_LIKE_LINE = 0.6


@dataclass(frozen=True, slots=True)
class Verdict:
    stale: bool
    remark: str = ""
    """What changed, or where the code went. Empty if it is where and as it was."""
    path: str | None = None
    """The file that holds the code now."""
    symbol: str | None = None
    """Its new name, if it was renamed."""

    @property
    def mark(self) -> str:
        return f"stale: {self.remark}" if self.stale else self.remark


def check(tree: Tree, anchor: Anchor, pace: Pace = unhurried) -> Verdict:
    return check_in_place(tree, anchor) or search_for(tree, anchor, pace)


def check_in_place(tree: Tree, anchor: Anchor) -> Verdict | None:
    """None if the anchor's own file does not tell, so that the tree must be searched."""
    source = tree.read(anchor.path)
    return _judge(anchor, source) if source else None


def search_for(tree: Tree, anchor: Anchor, pace: Pace) -> Verdict:
    """The verdict on code that is no longer in its file."""
    origin = tree.read(anchor.path)
    if origin is None and tree.has(anchor.path):
        return Verdict(False, f"unchecked: {anchor.path} is ignored by git, large or not text")
    copy, changed = None, None
    for source in _candidates(tree, anchor, pace):
        is_heir = origin is None and source.share_of(anchor.sketch) >= SAME_FILE
        verdict = _judge(anchor, source) if is_heir or _subject(anchor) else None
        if verdict and is_heir and (_subject(anchor) or _is_namesake(anchor, source)):
            return _moved(verdict)
        if verdict and not verdict.stale and _is_telling(anchor, source, origin is None):
            copy = copy or verdict
            if origin:
                break
        elif verdict and verdict.stale:
            changed = changed or verdict
    if copy:
        return _moved(copy)
    if origin is None:
        return changed or Verdict(True, f"{anchor.path} is gone")
    gone = Verdict(True, f"{_subject(anchor)} is gone from {anchor.path}")
    return _closest(anchor, origin) or changed or gone


def _subject(anchor: Anchor) -> str:
    return anchor.symbol or (anchor.snippet and f"`{_shortened(anchor.snippet)}`") or ""


def _moved(verdict: Verdict) -> Verdict:
    return verdict if verdict.remark else Verdict(False, f"moved to {verdict.path}", verdict.path)


def _judge(anchor: Anchor, source: Source) -> Verdict | None:
    valid = Verdict(False, path=source.path)
    if anchor.snippet:
        ends = source.occurrences(anchor.snippet)
        if any(not anchor.ends_line or source.ends_expression(end) for end in ends):
            return valid
        if not anchor.symbol:
            name = assigned_name(anchor.snippet)
            defined = [one for one in source.definitions(name) if not one.is_minor] if name else []
            changed_at = [*ends, *(_likest(anchor.snippet, source, one) for one in defined)]
            return _now(source, changed_at[0]) if changed_at else None
    if anchor.symbol:
        return _judge_symbol(anchor, anchor.symbol, source)
    if anchor.digest:
        return valid if anchor.digest == source.digest else _changed_file(source, "has changed")
    is_same = not anchor.sketch or source.share_of(anchor.sketch) >= _NOT_REWRITTEN
    return valid if is_same else _changed_file(source, "was rewritten")


def _changed_file(source: Source, how: str) -> Verdict:
    return Verdict(True, f"{source.path} {how}", source.path)


def _judge_symbol(anchor: Anchor, symbol: str, source: Source) -> Verdict | None:
    definitions = source.definitions(symbol)
    if definitions:
        # A bare method name stays valid when another class gains a method of that name.
        apart = definitions[0].indent and symbol.isidentifier()
        groups = [definitions, *([one] for one in definitions if apart)]
        if anchor.digest in (None, *(source.block(group).digest for group in groups)):
            return Verdict(False, path=source.path)
        if not definitions[0].is_minor:
            return _changed_symbol(anchor, source, definitions)
    if source.path != anchor.path and source.share_of(anchor.sketch) < SAME_FILE:
        return None
    for other in source.all_definitions():
        if other.name != name_of(symbol) and not other.is_minor:
            block = source.block([other])
            if block.digest == anchor.digest and len(block.tokens) >= _TELLING_TOKENS:
                remark = f"{symbol} is now {other.name} in {source.path}"
                return Verdict(False, remark, source.path, other.name)
    return None


def _changed_symbol(anchor: Anchor, source: Source, definitions: list[Definition]) -> Verdict:
    position = source.first_new_line(source.block(definitions), anchor.lines)
    if position is not None:
        return _now(source, position)
    place = f"{source.path}:{source.line_number(definitions[0].start)}"
    return Verdict(True, f"{anchor.symbol} has changed at {place}", source.path)


def _likest(snippet: str, source: Source, definition: Definition) -> int:
    """Where the first line of the definition starts that the snippet does not have."""
    quoted, at = "".join(snippet.split()), definition.start
    for line in source.code[at : source.block([definition]).end].split("\n"):
        if "".join(line.split()) not in quoted:
            return at
        at += len(line) + 1
    return definition.start


def _closest(anchor: Anchor, source: Source) -> Verdict | None:
    """What seems to have taken the place of the cited code in its own file."""
    if anchor.symbol:
        definitions = source.definitions(anchor.symbol)
        return _changed_symbol(anchor, source, definitions) if definitions else None
    lines = [line.strip() for line in (anchor.snippet or "").split("\n")]
    lost = next((line for line in lines if line not in source.code), "")[:_SHOWN_CHARACTERS]
    matcher, likeness, at = SequenceMatcher(None, "", lost, autojunk=False), {}, 0
    for line in source.code.split("\n"):
        matcher.set_seq1(line.strip())
        if line.strip() and min(matcher.real_quick_ratio(), matcher.quick_ratio()) >= _LIKE_LINE:
            likeness[at] = matcher.ratio()
        at += len(line) + 1
    best = max(likeness, key=likeness.__getitem__, default=None)
    return _now(source, best) if best is not None and likeness[best] >= _LIKE_LINE else None


def _now(source: Source, position: int) -> Verdict:
    line = mask_secrets(source.line_at(position).strip())[0]
    place = f"{source.path}:{source.line_number(position)}"
    # A secret may span lines, so that no line alone looks like one.
    around = source.code[max(position - _MASKED_AROUND, 0) : position + _MASKED_AROUND]
    if line not in mask_secrets(around)[0]:
        return Verdict(True, f"{place} has changed", source.path)
    return Verdict(True, f"{place} now has `{_shortened(line)}`", source.path)


def _shortened(code: str) -> str:
    return clipped(" ".join(code.split()), _SHOWN_CHARACTERS)


def _is_namesake(anchor: Anchor, source: Source) -> bool:
    return basename(source.path) == basename(anchor.path)


def _is_telling(anchor: Anchor, source: Source, file_is_gone: bool) -> bool:
    """A short line in another file may always have been there, as a twin of the cited one."""
    if anchor.symbol or not anchor.snippet:
        return True
    if file_is_gone and source.share_of(anchor.sketch) >= _NOT_REWRITTEN:
        return True
    name = assigned_name(anchor.snippet)
    is_defined = name and any(not one.is_minor for one in source.definitions(name))
    return bool(is_defined) or source.has_in_surroundings(anchor.snippet, anchor.lines)


def _candidates(tree: Tree, anchor: Anchor, pace: Pace) -> Iterator[Source]:
    """Files of the same kind or name that may hold the code, the likeliest first."""
    stem, suffix = splitext(basename(anchor.path))
    word = name_of(anchor.symbol) if anchor.symbol else longest_word(anchor.snippet or "")
    word = (anchor.snippet and assigned_name(anchor.snippet)) or word
    paths = [
        path
        for path in tree.paths(pace)
        if path != anchor.path
        and (path.endswith(suffix) or splitext(basename(path))[0] == stem)
        and is_prose(path) == is_prose(anchor.path)
    ]
    folder = dirname(anchor.path)
    paths.sort(key=lambda path: (splitext(basename(path))[0] != stem, dirname(path) != folder))
    for path in paths:
        pace()
        if (data := tree.peek(path)) is None or word.encode() not in data:
            continue
        is_likely = word or Source(path, data.decode(errors="replace")).share_of(anchor.sketch)
        if is_likely and (source := tree.read(path)):
            yield source

"""The files that instruct agents: CLAUDE.md, AGENTS.md, each client's rules, and auto-memory.

What negates or limits a rule is known mainly by where it stands: the headings above it, the label
or sentence that leads up to it, and a remark after it that points back.
"""

import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from byheart import limits
from byheart.errors import InvalidInput
from byheart.hooks.prompts import LONGEST_NOTE
from byheart.importers import markdown, transcripts
from byheart.importers.fields import ImportedNote
from byheart.importers.input import Row, Where
from byheart.importers.pipeline import ImportRun
from byheart.importers.revisions import FILE_TAG, RULE_FILE_TAG, follow_file, notes_tagged
from byheart.importers.rule_places import (
    NAMES,
    globs_of,
    governed_folder,
    is_the_users,
    rule_files_in,
)
from byheart.memory.context import Scope
from byheart.memory.drafts import mask_value
from byheart.memory.triggers import named_triggers
from byheart.runtime.files import expand_home
from byheart.text.front_matter import MarkdownFile

_BULLET = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+")
_HARD_SPACE = re.compile(r"^( *(?:#+|[-*+]|\d+[.)]))\xa0", re.MULTILINE)
"""After a mark, as text copied from a web page has it. Markdown would see no heading or item."""
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_EMPHASISED = re.compile(r"[^\w*]*+(\*{1,3}+|_{1,3}+|<(?:b|strong)>)[^*_\n]{1,60}(?:\1|</\w+>)\W*")
_ENDS_IN_COLON = re.compile(r"(?:[:：…]|\.\.\.)[*_\s]*$")
_ENDS_SENTENCE = re.compile(r"[.!?。！？][*_)\s]*$")
_OPENING_TAG = re.compile(r"<([\w-]+)[^<>]*>(?:\s*<summary>.*</summary>)?", re.DOTALL)
_CLOSING_TAG = re.compile(r"</([\w-]+)>$")
_POINTS_AHEAD = re.compile(
    r"\b(?:following|follows|below|these|this section|siguientes?|continuación|folgende\w*"
    r"|nachstehend\w*|suivante?s?|qui suit|ci-dessous)\b|以下|下記|次の|如下|下列|下面",
    re.IGNORECASE,
)
_RESTRICTS = re.compile(
    r"\b(?:never|not?|none|\w+n['’]t|avoid\w*|forbid\w*|prohib\w+|bann?\w{0,2}|off.limits|only"
    r"|unless|except|without|deprecated|obsolete|mistakes|wrong|bad|nunca|jamás|evit\w+|s[oó]lo"
    r"|nie|niemals|nicht|kein\w*|verbot\w+|vermeid\w+|nur|jamais|pas|interdit\w*|évit\w+"
    r"|uniquement)\b|[不禁勿别仅只❌🚫⛔]|避|ない|ません|のみ",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"^\W*(?:(?:this|that|it|these|those|they|both|otherwise|instead|however|but|except\w*|unless"
    r"|then|why|reason|esto|excepto|salvo|pero|dies|außer|sonst|aber|cela|sauf|sinon|mais)\b"
    r"(?! (?:project|repo\w*|file|codebase|app\w*|package|document|is an?)\b)"
    r"|ただし|これ[はら]|但是|否则|除非|这些)"
    r"|\b(?:the above|(?:listed|\w+s) above|(?:of|do|run|use) (?:these|those|them)|anterior(?:es)?"
    r"|obige\w*|oben genannt\w*|ci-dessus)\b|上記|上述|^以上",
    re.IGNORECASE,
)
_BOILERPLATE = re.compile(r"This file provides guidance to [^\n]{1,80} in this repository\.")
_LINK_WITHIN = re.compile(r"(?:\s*(?:[-*+]|\d+\.)?\s*\[[^\]\n]*\]\(#[^)\n]*\))++")
_BADGES = re.compile(r"(?:\s*\[?!\[[^\]\n]*\]\([^)\n]*\)(?:\]\([^)\n]*\))?)++")
_SHORT_LEAD_IN = 120
_DEEPEST_LIST = 4

_Kind = Literal["heading", "prose", "bullets", "steps", "table", "code", "break"]
_KINDS: dict[str, _Kind] = {
    "heading": "heading",
    "bullet_list": "bullets",
    "ordered_list": "steps",
    "table": "table",
    "fence": "code",
    "code_block": "code",
    "hr": "break",
}


@dataclass(slots=True)
class Fragment:
    """One rule, with the headings and lead-in sentences that it stands under."""

    line: int
    """From 0."""
    headings: tuple[str, ...]
    lead_ins: tuple[str, ...]
    body: str

    @property
    def text(self) -> str:
        return "\n\n".join([*self.lead_ins, self.body])


@dataclass(slots=True)
class _Block:
    kind: _Kind
    line: int
    text: str
    level: int = 0
    """Of a heading."""
    items: list["_Block"] = field(default_factory=list)


@dataclass(slots=True)
class _LeadIn:
    """A sentence or label that introduces what follows, such as `Never:`."""

    text: str
    style: str
    """One of the same style takes its place."""
    level: int
    """Of the heading that it stands under."""
    is_outer: bool
    """Whether it leads up to further labels or headings, and so outlasts the first list."""
    is_used: bool = False


def fragments(body: str) -> list[Fragment]:
    """Split Markdown into rules. Code, tables and steps stay with the sentence before them."""
    return [
        fragment
        for fragment in _Splitter(0).split(_blocks(body))
        if not _says_nothing(fragment.body)
    ]


class _Splitter:
    """Walks a document's blocks, and tracks the headings and lead-ins that are in force."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._found: list[Fragment] = []
        self._headings: dict[int, str] = {}
        self._lead_ins: list[_LeadIn] = []
        self._spare: list[tuple[_LeadIn, Fragment]] = []
        """Each lead-in, as the fragment that it is if it turns out to lead up to nothing."""
        self._last: list[Fragment] = []
        """What the block before this one gave."""

    def split(self, blocks: list[_Block]) -> list[Fragment]:
        for place, block in enumerate(blocks):
            if block.kind == "heading":
                self._enter(block)
            elif block.kind == "break":
                self._end_lead_ins()
                self._last = []
            elif block.kind == "prose":
                before = blocks[place - 1] if place else None
                self._take_prose(before, block, next(iter(blocks[place + 1 : place + 2]), None))
            elif block.kind == "code" and self._last:
                self._last[-1].body += f"\n\n{block.text}"
            elif block.kind == "code":
                self._last = [self._add(block.line, block.text)]
            else:
                self._last = list(self._take_list(block))
        unused = [fragment for lead_in, fragment in self._spare if not lead_in.is_used]
        return sorted(self._found + unused, key=lambda fragment: fragment.line)

    @property
    def _level(self) -> int:
        return max(self._headings, default=0)

    def _add(self, line: int, text: str, *inner: str) -> Fragment:
        self._found.append(self._fragment(line, text, *inner))
        for lead_in in self._lead_ins:
            lead_in.is_used = True
        return self._found[-1]

    def _fragment(self, line: int, text: str, *inner: str) -> Fragment:
        lead_ins = (*(lead_in.text for lead_in in self._lead_ins), *inner)
        return Fragment(line, tuple(self._headings.values()), lead_ins, text)

    def _enter(self, heading: _Block) -> None:
        self._headings = {n: name for n, name in self._headings.items() if n < heading.level}
        self._headings[heading.level] = heading.text
        self._end_lead_ins()
        self._lead_ins = [lead_in for lead_in in self._lead_ins if lead_in.level < heading.level]
        self._last = []

    def _end_lead_ins(self) -> None:
        self._lead_ins = [lead_in for lead_in in self._lead_ins if lead_in.is_outer]

    def _take_prose(self, before: _Block | None, block: _Block, after: _Block | None) -> None:
        text = block.text
        if closing := _CLOSING_TAG.fullmatch(text):
            self._drop_lead_in(closing[1])
            self._last = []
            return
        if before and before.kind != "prose":
            self._end_lead_ins()
        if lead_in := self._as_lead_in(block, after):
            follows_a_lead_in = self._lead_ins and not self._lead_ins[-1].is_used
            self._drop_lead_in(None if follows_a_lead_in else lead_in.style)
            if len(text) > LONGEST_NOTE:  # too long to repeat
                self._add(block.line, text)
                lead_in.text = "… " + text[-LONGEST_NOTE // 2 :].split(None, 1)[-1]
            else:
                self._spare.append((lead_in, self._fragment(block.line, text)))
            self._lead_ins.append(lead_in)
            self._last = []
        elif self._last and _POINTS_BACK.search(text):
            is_about_all = len(text) <= LONGEST_NOTE // 2
            for fragment in self._last if is_about_all else self._last[-1:]:
                fragment.body += f"\n\n{text}"
            self._last = self._last[-1:]
        else:
            self._last = [self._add(block.line, text)]
            self._lead_ins = [
                lead_in for lead_in in self._lead_ins if lead_in.is_outer or _lasts(lead_in.text)
            ]

    def _drop_lead_in(self, style: str | None) -> None:
        """Drop this style's lead-in, and those under it.

        A long chain of them is no outline, and is cut.
        """
        same = [place for place, lead_in in enumerate(self._lead_ins) if lead_in.style == style]
        del self._lead_ins[max(same, default=_DEEPEST_LIST) :]

    def _as_lead_in(self, block: _Block, after: _Block | None) -> _LeadIn | None:
        text = block.text
        if not after or _says_nothing(text, may_lead=True) or text.startswith("@"):
            return None
        if tag := _OPENING_TAG.fullmatch(text):
            return _LeadIn(text, tag[1], self._level, is_outer=True)
        style = _style(text)
        announces = _is_label(text) or _POINTS_AHEAD.search(text)
        if after.kind == "heading":
            is_outer = announces and after.level > self._level and _RESTRICTS.search(text)
            return _LeadIn(text, "section", self._level, is_outer=True) if is_outer else None
        if after.kind == "prose" and _is_label(after.text):
            outer = f"outer {style}" if _style(after.text) == style else style
            return _LeadIn(text, outer, self._level, is_outer=True) if announces else None
        is_list = after.kind in ("bullets", "steps", "table")
        if is_list or (_is_label(text) and after.kind != "break"):
            return _LeadIn(text, style, self._level, is_outer=False)
        return None

    def _take_list(self, block: _Block) -> Iterator[Fragment]:
        inner = [lead_in.text for lead_in in self._lead_ins if not lead_in.is_outer]
        room = max(
            LONGEST_NOTE - sum(len(lead_in.text) for lead_in in self._lead_ins), LONGEST_NOTE // 2
        )
        if block.kind == "table":
            first, second, *rows = block.text.split("\n")
            units = [_Block("prose", block.line + n, row) for n, row in enumerate(rows, 2)]
            header = len(first) + len(second)
            for group in _group(units, room - header if header < room else len(block.text)):
                yield self._add(group.line, f"{first}\n{second}\n{group.text}")
            return
        is_series = block.kind == "steps" or all(_is_a_term(item.text) for item in block.items)
        stays_together = is_series or any(
            _ENDS_IN_COLON.search(lead_in) or len(lead_in) > _SHORT_LEAD_IN or "`" in lead_in
            for lead_in in inner
        )
        if stays_together and len(block.text) <= room:
            yield self._add(block.line, block.text)
            return
        label: tuple[str, ...] = ()
        waiting: list[_Block] = []
        for item, after in zip_longest((*block.items, None), block.items[1:]):
            is_label = item and after and _is_item_label(item) and not _is_item_label(after)
            if item and not is_label and len(item.text) <= room:
                waiting.append(item)
                continue
            for group in _group(waiting, room if stays_together else 0):
                keeps_bullet = stays_together or inner or label
                text = group.text if keeps_bullet else _BULLET.sub("", group.text)
                yield self._add(group.line, text, *label)
            waiting = []
            if item and is_label:
                label = (_BULLET.sub("", item.text),)
            elif item:
                yield from self._take_long_item(item, label)

    def _take_long_item(self, item: _Block, label: tuple[str, ...]) -> Iterator[Fragment]:
        """Delivery would cut it, so each part of a list inside it gets the item's own words."""
        first, _, rest = _BULLET.sub("", item.text).partition("\n")
        blocks = _blocks(f"{first}\n{textwrap.dedent(rest)}")
        if self._depth == _DEEPEST_LIST or [block.kind for block in blocks] != ["prose", "bullets"]:
            yield self._add(item.line, _BULLET.sub("", item.text), *label)
            return
        for part in _Splitter(self._depth + 1).split(blocks):
            yield self._add(item.line + part.line, part.body, *label, *part.lead_ins)


def _blocks(body: str) -> list[_Block]:
    body = _HARD_SPACE.sub(r"\1 ", body)
    parser, lines = MarkdownIt().enable("table"), body.split("\n")
    numbers = list(range(len(lines)))
    nodes = SyntaxTreeNode(parser.parse(body)).children
    # Markdown takes a label that follows a list item without a blank line for more of that item.
    lists = (node.map for node in nodes if node.map and node.type.endswith("_list"))
    if labels := {n for span in lists for n in range(*span) if _is_label_amid_list(lines[n])}:
        numbers = [n for n in numbers for _ in range(1 + (n in labels))]
        body = "\n".join("\n" * (n in labels) + line for n, line in enumerate(lines))
        lines, nodes = body.split("\n"), SyntaxTreeNode(parser.parse(body)).children

    def block_of(node: SyntaxTreeNode) -> _Block:
        assert node.map
        kind, line = _KINDS.get(node.type, "prose"), numbers[node.map[0]]
        if kind == "heading":
            return _Block(
                kind, line, node.children[0].content[:LONGEST_NOTE], level=int(node.tag[1])
            )
        text = "\n".join(source.rstrip() for source in lines[slice(*node.map)]).strip("\n")
        if node.type == "html_block":
            text = _COMMENT.sub("", text).strip()
        items = node.children if kind in ("bullets", "steps") else []
        return _Block(kind, line, text, items=[block_of(item) for item in items])

    return [block for block in map(block_of, nodes) if block.text or block.kind == "heading"]


def _group(units: list[_Block], room: int) -> Iterator[_Block]:
    """Neighbours joined, as far as there is room."""
    group: _Block | None = None
    for unit in units:
        if group and len(group.text) + len(unit.text) < room:
            group.text += f"\n{unit.text}"
            continue
        if group:
            yield group
        group = _Block("prose", unit.line, unit.text)
    if group:
        yield group


def _is_label(text: str) -> bool:
    """Whether it only names or announces what follows, as `**Never**` or `Avoid these:` do."""
    if _ENDS_IN_COLON.search(text[-20:]):
        return True
    if text.rstrip("*_").endswith((".", "。")):
        return False
    is_one_word = len(text) <= 12 and re.fullmatch(r"[^\w`@]*[\w'’]*[^\w`]*", text)
    return bool(is_one_word or _EMPHASISED.fullmatch(text))


def _lasts(lead_in: str) -> bool:
    """Whether it governs more paragraphs than the next."""
    is_a_ban = _RESTRICTS.search(lead_in) and _POINTS_AHEAD.search(lead_in)
    return bool(is_a_ban or len(lead_in) <= 30 or _EMPHASISED.fullmatch(lead_in))


def _is_label_amid_list(line: str) -> bool:
    if line[:1].isspace() or not line or _BULLET.match(line):
        return False
    return not line[0].islower() and (_is_label(line.rstrip()) or _is_a_term(line))


def _is_item_label(item: _Block) -> bool:
    """An item such as `- Never:` whose own items were not indented."""
    text = _BULLET.sub("", item.text)
    if "\n" in text or len(text) > _SHORT_LEAD_IN:
        return False
    is_bold = _EMPHASISED.fullmatch(text) and len(text.split()) <= 2
    return bool(is_bold or _ENDS_IN_COLON.search(text[-20:]))


def _is_a_term(item: str) -> bool:
    text = _BULLET.sub("", item)
    return len(text) <= 30 and len(text.split()) <= 3 and not _ENDS_SENTENCE.search(text)


def _style(text: str) -> str:
    return "emphasised" if _EMPHASISED.fullmatch(text) else "plain"


def _says_nothing(text: str, *, may_lead: bool = False) -> bool:
    """Tables of contents, badges, a generator's first sentence, and labels of nothing."""
    if any(junk.fullmatch(text) for junk in (_BOILERPLATE, _LINK_WITHIN, _BADGES)):
        return True
    words = re.findall(r"\w+", re.sub(r"</?[\w-]+[^<>]*>", "", text[:200]))
    is_bare_label = len(words) <= 2 and len(text) <= 20 and _ENDS_IN_COLON.search(text)
    return not may_lead and bool(is_bare_label or (not words and len(text) <= 200))


INCLUDE_DEPTH = 5

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_INCLUDE = re.compile(r"(?<!\S)@([\w~./-]*[\w/])|#\[\[file:([^\[\]\n]+)\]\]")
_INDEX_LINE = re.compile(r"\[[^\]\n]*\]\([^)\s]+\.md\)")


@dataclass(frozen=True, slots=True)
class _Reach:
    """Where a file's rules apply."""

    folder: str = ""
    globs: tuple[str, ...] = ()


@dataclass(slots=True)
class _RuleFile:
    page: MarkdownFile
    pieces: list[Fragment]
    reaches: list[_Reach] = field(default_factory=list)
    """Several, where several files include it."""


def read_rules(run: ImportRun, path: Path) -> None:
    folder = path if path.is_dir() else path.parent
    if is_the_users(folder):
        files = _RuleFiles(run, None, "user", None)
    else:
        # The files of another checkout go to its project, unless one was named.
        there = run.places.named(str(folder))
        root = there.working_tree if there and there.working_tree else folder
        is_checkout = there and there.workspace and there.workspace.type != "directory"
        is_own = is_checkout and not run.context.caller.project
        files = _RuleFiles(run, str(root) if is_own else None, None, root)
    files.read(rule_files_in(path, run) if path.is_dir() else [path])
    if path.is_dir():
        files.retire_deleted()


def read_auto_memory(run: ImportRun, path: Path) -> None:
    folder = path if path.is_dir() else path.parent
    project = _project_of(run, folder.parent)
    if project is None and not run.context.caller.project:
        raise InvalidInput(f"Cannot tell which project {folder} belongs to. Give `project`.")

    def adjust(file: Path, _: MarkdownFile, row: Row) -> bool:
        row["project"] = project
        return file.name != "MEMORY.md"

    markdown.read_files(run, path, adjust)
    if (index := folder / "MEMORY.md").is_file() and path in (folder, index):
        _RuleFiles(run, project, None, None, is_index=True).read([index])


class _RuleFiles:
    """Rule files that go to one place. Those of a project may include nothing outside `root`."""

    def __init__(
        self,
        run: ImportRun,
        project: str | None,
        scope: Scope | None,
        root: Path | None,
        is_index: bool = False,
    ) -> None:
        self._run, self._project, self._scope, self._root = run, project, scope, root
        self._is_index = is_index
        self._context, placed = run.place(project, scope)
        self._placed: Scope = placed
        self._tree = self._context.working_tree if placed == "project" else None
        self._files: dict[Path, _RuleFile] = {}

    def read(self, paths: list[Path]) -> None:
        run = self._run
        run.each(run.files(paths), lambda path: self._open(path, _Reach(self._folder(path)), 0))
        run.each(run.files(list(self._files)), self._save)

    def retire_deleted(self) -> None:
        self._run.flush()
        context, space = self._context, self._context.space_for_writing(self._placed)
        notes = notes_tagged(context, space, RULE_FILE_TAG)
        for tag in {tag for note in notes for tag in note.memory.tags if tag.startswith(FILE_TAG)}:
            file = expand_home(tag.removeprefix(FILE_TAG))
            file = self._tree / file if self._tree else file
            is_ours = file.is_absolute() and file.is_relative_to(self._root or Path.home())
            if is_ours and not file.exists():
                follow_file(self._run, context, space, tag, [])

    def _open(self, path: Path, reach: _Reach, depth: int) -> None:
        """Read a file and those that it includes, which apply where it does."""
        run, path = self._run, path.resolve()
        if self._root and not path.is_relative_to(self._root):
            raise InvalidInput(f"{path} is outside the project. Import it by name if you want it.")
        if path not in self._files:
            page = markdown.page_of(run, path)
            self._files[path] = _RuleFile(page, fragments(page.body))
        file = self._files[path]
        if globs := globs_of(file.page):
            base = f"/{reach.folder}" if reach.folder else ""
            rooted = (re.sub(r"^!?(?=/)", lambda start: start[0] + base, glob) for glob in globs)
            reach = _Reach(reach.folder, tuple(rooted))
        if reach in file.reaches:
            return
        file.reaches.append(reach)

        def include(found: tuple[Where, str, bool]) -> None:
            run.where, name, is_bare = found
            bases = filter(None, (path.parent, self._root and governed_folder(path)))
            named = next(filter(os.path.isfile, (base / expand_home(name) for base in bases)), None)
            is_first = len(file.reaches) == 1
            if not named:
                if is_bare and is_first:
                    raise InvalidInput(f"The file includes {name}, which is not there.")
            elif (
                named.suffix.lower() not in ("", ".md", ".mdc", ".markdown", ".txt")
                or named.name[0] == "."
            ):
                run.left_out["included files that are not prose"] += is_first
            elif depth == INCLUDE_DEPTH:
                raise InvalidInput(f"Including {name} passes the limit of {INCLUDE_DEPTH} deep.")
            else:
                self._open(named, reach, depth + 1)

        includes = {
            claude or kiro: (_where(path, file, piece), _only_includes(piece))
            for piece in file.pieces
            for claude, kiro in _INCLUDE.findall(_CODE.sub("", piece.text))
        }
        run.each([(where, name, is_bare) for name, (where, is_bare) in includes.items()], include)

    def _save(self, path: Path) -> None:
        run, file = self._run, self._files[path]
        tag = mask_value(self._context, FILE_TAG + markdown.name_of(path, self._tree))
        globs = dict.fromkeys(f"file:{glob}" for reach in file.reaches for glob in reach.globs)
        folder = os.path.commonpath([reach.folder for reach in file.reaches])
        shared: dict[str, Any] = {
            "tags": (tag,) if self._is_index else (tag, RULE_FILE_TAG),
            "subtree": Path(folder).as_posix() if folder else None,
            "created_at": markdown.changed_at(path),
            "triggers": named_triggers(globs, "", guard=False) or None,
        }
        drafts, places, repeats = [], {}, Counter[str]()

        def take(piece: Fragment) -> None:
            run.where = _where(path, file, piece)
            if _only_includes(piece) or (
                self._is_index and _INDEX_LINE.match(piece.body.removeprefix("- "))
            ):
                return
            title, text = _title_and_text(piece, path, file.page)
            fields = {**shared, "title": title or None}
            _, made = run.make_draft(ImportedNote(text, fields, self._project, self._scope))
            repeats[content := made.memory.content] += 1
            made = made.with_fields(source=run.source(f"{repeats[content]} {content}" + tag))
            drafts.append(made)
            places[made.memory.source] = run.where

        run.each(file.pieces, take)
        space = self._context.space_for_writing(self._placed)
        for made in follow_file(run, self._context, space, tag, drafts):
            run.where = places[made.memory.source]
            run.queue(self._context, made)

    def _folder(self, path: Path) -> str:
        root, folder = self._tree, governed_folder(path)
        if not (root and folder and folder.is_relative_to(root)):
            return ""
        return "/".join(folder.relative_to(root).parts)


def _where(path: Path, file: _RuleFile, piece: Fragment) -> Where:
    return str(path), file.page.body_line + piece.line, "line"


def _only_includes(piece: Fragment) -> bool:
    return not _INCLUDE.sub("", piece.body).strip("-*+ \n")


def _title_and_text(piece: Fragment, path: Path, page: MarkdownFile) -> tuple[str, str]:
    """A title from the piece's headings, and its text. No heading is cut off to fit."""
    # A file's name in its own heading would bring its rules again whenever it is read.
    names = "|".join(map(re.escape, (path.name, *NAMES)))
    own_name = re.compile(
        rf"(?i)(?:^|[\s(])[`*]{{0,3}}(?:\S{{0,80}}/)?(?:{names})[`*)]*(?:\s*[-–—:|](?=\s))?"
    )
    headings = [own_name.sub("", heading).strip() for heading in piece.headings]
    headings = [heading for heading in headings if heading]
    if not headings:
        return (page.text("description") or "")[: limits.LABEL_CHARACTERS], piece.text
    overflow: list[str] = []
    while len(" > ".join(headings)) > limits.LABEL_CHARACTERS:
        overflow.insert(0, headings.pop())
    return " > ".join(headings), "\n\n".join([*overflow, piece.text])


def _project_of(run: ImportRun, folder: Path) -> str | None:
    """The project of a Claude Code folder. Its name cannot be decoded, so paths are encoded."""
    known = [
        checkout.path
        for project in run.context.engine.projects.all()
        for checkout in project.checkouts
    ]
    for path in (str(run.places.default.working_tree), *known):
        if re.sub(r"[^A-Za-z0-9]", "-", path) == folder.name:
            return path
    began = (transcripts.folder_of(run, file) for file in sorted(folder.glob("*.jsonl")))
    return next(filter(None, began), None)

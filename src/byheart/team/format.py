"""The text of a team note: Markdown with front matter, to and from a memory."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from difflib import get_close_matches
from functools import cached_property
from typing import Any, get_args

from pydantic import ValidationError

from byheart.domain.records import Anchor, Memory, MemoryType, Trigger, derived_id
from byheart.errors import InvalidInput
from byheart.memory.anchors.citations import MOST_ANCHORS, given_citations
from byheart.memory.drafts import check_limits, join_tags
from byheart.memory.stored import ID_PREFIX, PROPOSAL_TAG
from byheart.memory.triggers import current_triggers, named_triggers
from byheart.text.front_matter import MarkdownFile, read_page
from byheart.text.secrets import mask_secrets

LONGEST_VALUE = 2000

_KEYS = (
    *("title", "date", "type", "tags", "pinned", "subtree", "triggers", "guards", "guard"),
    *("anchors", "supersedes", "shared-from"),
)
_TYPES = {name.casefold(): name for name in get_args(MemoryType)}
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: |$)", re.MULTILINE)
_OPENS_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n")
_LINE_END = re.compile(r"\r\n?")
_ENDING = re.compile(r"\.(?:md|markdown)$", re.IGNORECASE)
_YEARS = range(1970, 3000)


@dataclass(frozen=True)
class TeamNote:
    """A parsed team note: its memory, and where it came from."""

    memory: Memory
    supersedes: tuple[str, ...] = ()
    """Names of files."""
    original: str = ""
    """The id of the local note that was shared."""
    gist_as_shared: str = ""
    """Tells which of the two was edited since."""

    @cached_property
    def gist(self) -> str:
        return gist_of(self.memory)


def stem_of(name: str) -> str:
    return _ENDING.sub("", name.replace("\\", "/").rpartition("/")[2])


def id_of(name: str) -> str:
    """The id of a file's note, which is the same in every clone and on every branch."""
    return derived_id(ID_PREFIX, stem_of(name).casefold())


def gist_of(memory: Memory) -> str:
    """A short hash of what a note says and of when it is delivered."""
    said = _fields(memory) | {"content": _body(memory.content)}
    return derived_id("g", ascii(said))[-8:]


def note_text(memory: Memory, original: str, supersedes: Sequence[str]) -> str:
    import yaml

    fields = {
        "date": memory.created_at.date(),
        **_fields(memory),
        "supersedes": sorted(supersedes),
        "anchors": [anchor.model_dump(exclude_defaults=True) for anchor in memory.anchors],
        "shared-from": f"{original}/{gist_of(memory)}",
    }
    given = {key: value for key, value in fields.items() if value}
    front = yaml.safe_dump(given, sort_keys=False, allow_unicode=True, width=2 * LONGEST_VALUE)
    return f"---\n{front}---\n\n{_body(memory.content)}\n"


def read_note(text: str, modified: datetime) -> TeamNote:
    """Parse a file's text and mask its secrets. InvalidInput says what is wrong with it."""
    text = _LINE_END.sub("\n", text)
    if marker := _CONFLICT.search(text):
        line = text.count("\n", 0, marker.start()) + 1
        raise InvalidInput(f"line {line} has a conflict marker. Resolve the conflict.")
    page = _page(text)
    content = mask_secrets(_body(page.body))[0]
    if not content:
        raise InvalidInput("has no text. Write the note below its front matter.")
    labels = {"title": _text(page, "title"), "subtree": _inside(_text(page, "subtree"), "subtree")}
    tags = join_tags(_texts(page, "tags"))
    check_limits({**labels, "tags": tags})
    supersedes = tuple(map(stem_of, _texts(page, "supersedes")))
    created_at = _moment(_text(page, "date")) or modified
    memory = Memory(
        content=content,
        title=labels["title"] or None,
        subtree=labels["subtree"] or None,
        tags=tags,
        type=_one_of(page, "type", _TYPES, "observation"),
        pinned=_one_of(page, "pinned", _TRUTHS, "false"),
        triggers=_triggers(page, f"{labels['title']}\n\n{content}"),
        anchors=_anchors(page),
        supersedes=tuple(map(id_of, supersedes)),
        created_at=created_at,
        updated_at=created_at,
    )
    original, _, gist = _text(page, "shared-from").partition("/")
    return TeamNote(memory, supersedes, original, gist)


def _fields(memory: Memory) -> dict[str, Any]:
    named = sorted((f"{t.on}:{t.pattern}", t.guard) for t in memory.triggers if not t.derived)
    return {
        "title": (memory.title or "").strip(),
        "type": memory.type,
        "tags": [tag for tag in memory.tags if tag != PROPOSAL_TAG],
        "pinned": memory.pinned,
        "subtree": memory.subtree,
        "triggers": [spelling for spelling, guard in named if not guard],
        "guards": [spelling for spelling, guard in named if guard],
    }


def _body(text: str) -> str:
    """Editors and git's hooks change line ends, and the spaces before them."""
    return "\n".join(line.rstrip() for line in _LINE_END.sub("\n", text).split("\n")).strip("\n")


def _page(text: str) -> MarkdownFile:
    page = read_page(text)
    if page.problem:
        raise InvalidInput(f"the front matter is not valid YAML: {page.problem:.200}. Correct it.")
    if page.body_line == 1 and _OPENS_FRONT_MATTER.match(page.body):
        raise InvalidInput("the front matter needs `key: value` lines and a closing `---`.")
    for key in page.fields.keys() - _KEYS:
        if meant := get_close_matches(key[:20], _KEYS, 1, 0.8):
            raise InvalidInput(f"{key!r:.30} is not a key of the front matter. Use `{meant[0]}`.")
    fields = {key: _mask(key, value) for key, value in page.fields.items() if key in _KEYS}
    return MarkdownFile(fields, page.body, page.body_line)


def _mask(key: str, value: object) -> object:
    if isinstance(value, list):
        return [_mask(key, item) for item in value]
    if isinstance(value, dict):
        return {name: _mask(key, item) for name, item in value.items()}
    if len(text := str(value)) > LONGEST_VALUE or re.search(r"[\0\ud800-\udfff]", text):
        raise InvalidInput(f"`{key}` needs text of at most {LONGEST_VALUE:,} characters.")
    return mask_secrets(text)[0]


def _text(page: MarkdownFile, key: str) -> str:
    if not isinstance(page.fields.get(key, ""), str):
        raise InvalidInput(f"`{key}` needs one value. Put it in quotes if it has brackets.")
    return page.text(key) or ""


def _items(page: MarkdownFile, key: str) -> list[object]:
    value = page.fields.get(key) or []
    return value if isinstance(value, list) else [value]


def _texts(page: MarkdownFile, key: str) -> list[str]:
    if isinstance(page.fields.get(key), str) and key in ("tags", "supersedes"):
        return page.names(key)
    texts = []
    for item in _items(page, key):
        # To YAML, `- command: make seed` is a mapping.
        pairs = item.items() if isinstance(item, dict) else [("", item)]
        for name, value in pairs:
            if not isinstance(value, str):
                raise InvalidInput(f"`{key}` needs a list of texts, one a line after `- `.")
            texts.append(f"{name}:{value}" if name else value)
    return texts


def _one_of(page: MarkdownFile, key: str, choices: dict[str, Any], default: str) -> Any:
    if (word := _text(page, key).casefold() or default) not in choices:
        raise InvalidInput(f"`{key}` needs one of {', '.join(choices)}.")
    return choices[word]


def _moment(text: str) -> datetime | None:
    """Noon in UTC is the same day in nearly every zone."""
    if not text:
        return None
    try:
        day = date.fromisoformat(text[:10].replace("/", "-"))
    except ValueError:
        day = date.min
    if day.year not in _YEARS:
        raise InvalidInput("`date` needs the year, month and day, as in 2026-03-02.")
    return datetime.combine(day, time(12), UTC)


def _triggers(page: MarkdownFile, text: str) -> tuple[Trigger, ...]:
    guards, spellings = _texts(page, "guards"), _texts(page, "triggers")
    guard = _one_of(page, "guard", _TRUTHS, "false") and bool(spellings or not guards)
    named = named_triggers(spellings, text, guard=guard)
    return current_triggers(text, named + named_triggers(guards, text, guard=bool(guards)))


def _anchors(page: MarkdownFile) -> tuple[Anchor, ...]:
    if len(items := _items(page, "anchors")) > MOST_ANCHORS:
        raise InvalidInput(f"`anchors` is past the limit of {MOST_ANCHORS}. Use fewer.")
    return tuple(map(_anchor, items))


def _anchor(item: object) -> Anchor:
    if isinstance(item, str):
        path, _, code = item.partition("#")
        inner = given_citations(f"file#{code}")[1:] if code.strip() else []
        item = {"path": path.strip(), **{citation.kind: citation.text for citation in inner}}
    try:
        anchor = Anchor.model_validate(item)
    except ValidationError:
        anchor = None
    if anchor is None or anchor.model_extra or not (path := _inside(anchor.path, "anchors")):
        raise InvalidInput("each of `anchors` needs `path`, `path#symbol` or `path#snippet`.")
    return anchor.model_copy(update={"path": path})


def _inside(path: str, key: str) -> str:
    parts = path.replace("\\", "/").split("/")
    if ".." in parts or re.match(r"[/\\~]|[A-Za-z]:", path):
        raise InvalidInput(f"`{key}` is outside the repository. Give a path from its root.")
    return "/".join(part for part in parts if part not in ("", ".", "**"))

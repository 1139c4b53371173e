"""How a project's README differs from what a scan of it finds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from byheart import limits
from byheart.errors import InvalidInput
from byheart.projects.scan import Facts
from byheart.work.readmes.drafting import LISTED, one_line, tools_of
from byheart.work.readmes.phrases import PHRASES


@dataclass(frozen=True)
class Difference:
    status: str
    path: str
    missing_tools: list[str]
    extra_tools: list[str]
    version_match: bool | None


def compared(tree: Path, facts: Facts, lang: str) -> Difference:
    name = "README.md" if lang == "en" else f"README.{lang}.md"
    file = _found(tree, name)
    text = _read(file) if file else ""
    tools, plain = tools_of(facts), one_line(text)
    missing = [one for names in tools.values() for one in names[:LISTED] if not _has(plain, one)]
    known = {one for names in tools.values() for one in names}
    listed = _listed_under({PHRASES[lang][key].casefold() for key in tools}, text)
    version = facts.version and facts.version.removeprefix("v")
    return Difference(
        "exists" if file else "missing",
        file.relative_to(tree).as_posix() if file else name,
        missing,
        [one for one in dict.fromkeys(listed) if one not in known],
        _has(plain, version) or _has(plain, f"v{version}") if version else None,
    )


def _found(tree: Path, name: str) -> Path | None:
    files = (file for folder in (tree, tree / "docs") for file in sorted(folder.glob("[Rr]*")))
    named = (file for file in files if file.name.casefold() == name.casefold() and file.is_file())
    return next((file for file in named if file.resolve().is_relative_to(tree)), None)


def _read(file: Path) -> str:
    try:
        if file.stat().st_size > limits.MEMORY_BYTES:
            raise InvalidInput(f"{file} is past the limit of 1 MB, so it was not compared.")
        return file.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InvalidInput(f"Cannot read {file} as UTF-8: {error}. Correct it.") from None


def _has(text: str, phrase: str) -> bool:
    """Whole: `npm test` is not in `npm test:unit`, nor 1.2 in 1.2.1."""
    return bool(re.search(rf"(?<![\w./-]){re.escape(phrase)}(?![\w/]|[.:-]\w)", text))


def _listed_under(headings: set[str], text: str) -> Iterator[str]:
    """The first piece of code in each list item under these headings."""
    tokens, is_ours = MarkdownIt().parse(text), False
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            is_ours = tokens[index + 1].content.casefold() in headings
        elif is_ours and token.type == "inline" and tokens[index - 2].type == "list_item_open":
            code = [part.content for part in token.children or () if part.type == "code_inline"]
            yield from map(one_line, code[:1])

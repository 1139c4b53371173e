"""Text that its writer marked as not to be kept: `<private>…</private>`."""

import re
from collections.abc import Iterator

from byheart.memory.secrets.values import pattern

PRIVATE_PART = "[private]"

_TAG = r"(?i)<(/?)private(?:\s+[\w-]+=[^<>\n]{0,200})?\s*>"
_CODE = (
    r"(?m)^[ \t]*+(?P<fence>`{3,}+|~{3,}+)[^`\n]*+\n(?s:.*?)(?:^[ \t]*+(?P=fence)|(?P<open>\Z))"
    r"|(?<![`\w])(?P<ticks>`{1,3}+)(?!`)[^`\n]++(?P=ticks)(?!`)"
)


def drop_private(text: str, keep_lines: bool = False) -> str:
    """The text with `[private]` for each private part. `keep_lines` keeps the lines' numbers."""
    if "<" not in text or not pattern(_TAG).search(text):
        return text
    pieces, done = [], 0
    for start, end in _find_parts(text):
        pieces += [text[done:start], PRIVATE_PART, "\n" * keep_lines * text.count("\n", start, end)]
        done = end
    return "".join([*pieces, text[done:]])


def _find_parts(text: str) -> Iterator[tuple[int, int]]:
    """A part that is never closed runs to the end, unless its tag is only spoken of.

    In a fenced block, a part must close within the block: that is how a pasted file is marked.
    """
    tags = dict(_find_tags(text))
    closings, done = _pair(list(tags)), 0
    for tag, fence_end in tags.items():
        if tag[1] or tag.start() < done:
            continue
        closing = closings.get(tag.start())
        if fence_end and not (closing and closing.end() < fence_end):
            continue
        if not closing and pattern(r"(?i)[\"']? (?:tag|element|marker)s?\b").match(text, tag.end()):
            continue
        done = closing.end() if closing else len(text)
        yield tag.start(), done


def _find_tags(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each tag outside inline code, and where the fenced block around it ends, or 0."""
    code = (one for one in pattern(_CODE).finditer(text) if one["open"] is None)
    around = next(code, None)
    for tag in pattern(_TAG).finditer(text):
        while around and around.end() <= tag.start():
            around = next(code, None)
        if not around or around.start() > tag.start():
            yield tag, 0
        elif around["fence"]:
            yield tag, around.end()


def _pair(tags: list[re.Match[str]]) -> dict[int, re.Match[str]]:
    """Each opening tag's closing tag, by the position of the first."""
    closings, opened = {}, []
    for tag in tags:
        if not tag[1]:
            opened.append(tag.start())
        elif opened:
            closings[opened.pop()] = tag
    return closings

"""Masks credentials and private parts of a text before anything stores it."""

import re
from collections.abc import Iterator

from byheart.text.secrets import formats, named
from byheart.text.secrets.formats import find_provider_tokens
from byheart.text.secrets.named import find_generated, find_in_commands
from byheart.text.secrets.values import Finding, pattern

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
    code = (code for code in pattern(_CODE).finditer(text) if code["open"] is None)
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


__all__ = ["PRIVATE", "PRIVATE_PART", "drop_private", "mask_secrets"]

PRIVATE = "private text"
_EXACT_PASSES = 8


def mask_secrets(text: str) -> tuple[str, list[str]]:
    """The text with each secret replaced by `[secret: KIND]`, and each kind that was masked.

    A private part becomes `[private]`, and its kind is PRIVATE.
    """
    public = drop_private(text)
    kinds: dict[str, None] = {} if public == text else {PRIVATE: None}
    text = public
    # A mask can bring a name and a value together, so the result is searched until it is clean.
    passes = 0
    while found := _find(text):
        pieces, done, passes = [], 0, passes + 1
        for start, end, kind in found:
            if start >= done:
                pieces += [text[done:start], f"[secret: {kind}]"]
                kinds[kind] = None
                if passes > _EXACT_PASSES:  # a chain, which would take a pass for each link
                    end = len(text) if (line_end := text.find("\n", end)) < 0 else line_end
            done = max(done, end)
        text = "".join([*pieces, text[done:]])
    if kinds and (public := drop_private(text)) != text:  # a mask took a backtick with it
        return public, list(kinds | {PRIVATE: None})
    return text, list(kinds)


def _find(text: str) -> list[Finding]:
    """The secrets in a text, in order. At one position, a known format names the kind."""
    lowered = text.replace("İ", "i").lower()  # the one letter that lowering would lengthen
    found = [*formats.find_formats(text, lowered), *find_provider_tokens(text)]
    found += [*find_in_commands(text, lowered), *named.find_named(text, lowered)]
    found += find_generated(text, lowered)
    return sorted(found, key=lambda finding: finding[0])

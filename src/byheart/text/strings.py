"""Cuts text to a length, and normalises it to tell whether two texts are the same note."""

import re


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


_INDENTED = re.compile(r"^[ \t]+\S", re.MULTILINE)
_QUOTATION = re.compile(r"""```.*?```|`[^`\n]*`|"[^"\n]*"|'(?<!\w')[^'\n]*'""", re.DOTALL)
# `a` is also a name, as in `plan a is off` or `set a to 1`, where no noun follows it.
_ARTICLE = re.compile(
    r" (?:the|an?|(?<=^ )(?:The|An?))"
    r"(?= (?!(?:is|was|has|and|or|to|in|on|as|for|with|from|then|before|after|first)\b)[\w`][\w`])"
)
_SENTENCE_START = re.compile(r"[A-Z](?:(?<=^.)|(?<=[.!?] .))(?=[a-z]+(?:[ ,:](?!=)|$))")
_CLOSING_PUNCTUATION = re.compile(r"(?<=[^\s./!])[.!。！]$")


def plain_wording(text: str) -> list[str]:
    """Equal for texts that differ only in spacing, articles, sentence case or a closing stop.

    In code, every one of those can matter. So quotations stay as they are, and so does a whole
    text with indented lines.
    """
    text = text.strip("\r\n").rstrip()
    if "\n" in text and _INDENTED.search(text):
        return [line.rstrip() for line in text.splitlines()]
    quotations = _QUOTATION.findall(text)
    prose = _QUOTATION.sub("``", text) if quotations else text
    plain = _ARTICLE.sub("", " " + " ".join(prose.split()))[1:]
    if _CLOSING_PUNCTUATION.search(plain[-2:]):
        plain = plain[:-1]
    plain = _SENTENCE_START.sub(lambda letter: letter[0].lower(), plain)
    return [plain, *quotations]


_CODE_NAME = re.compile(
    r"(?<![\w$])(?:(?<=[`.@])\w+|\w+(?=[(`])|\w*(?:_|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2})\w*"
    r"|(?<=[\w,] )[A-Z][a-z]+\b|[A-Z][a-z]{4,}\b)",
    re.ASCII,
)
_MOST_CODE_NAMES = 16


def code_names(text: str) -> list[str]:
    """The words of a short text that are written as names in code are: `to_dict`, c.Copy()."""
    names = dict.fromkeys(name for name in _CODE_NAME.findall(text) if len(name) > 2)
    return list(names)[:_MOST_CODE_NAMES]

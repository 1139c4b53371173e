"""Cuts a rule file into the pieces that make sense alone: list items and paragraphs."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token

_BULLET = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_ATTACHED = ("fence", "code_block", "table_open", "ordered_list_open")


@dataclass(slots=True)
class Fragment:
    line: int
    """From 0."""
    headings: str
    text: str


def fragments(body: str) -> list[Fragment]:
    """Code, tables and numbered steps stay whole, and with the sentence that leads up to them."""
    lines, tokens = body.split("\n"), MarkdownIt().enable("table").parse(body)
    found: list[Fragment] = []
    headings: dict[str, str] = {}
    leading: Fragment | None = None
    by_item = False

    def add(token: Token, text: str) -> Fragment:
        assert token.map
        found.append(Fragment(token.map[0], " > ".join([*headings.values()][-2:]), text))
        return found[-1]

    for place, token in enumerate(tokens):
        is_item = by_item and token.level == 1 and token.type == "list_item_open"
        if not token.map or (token.level and not is_item) or token.type == "hr":
            continue
        text = "\n".join(line.rstrip() for line in lines[slice(*token.map)]).strip("\n")
        if is_item:
            add(token, _BULLET.sub("", text))
            continue
        by_item = False
        if token.type == "html_block":
            text = _COMMENT.sub("", text).strip()
        if token.type == "heading_open":
            headings = {tag: name for tag, name in headings.items() if tag < token.tag}
            headings[token.tag], leading = tokens[place + 1].content, None
        elif leading and (token.type in _ATTACHED or leading.text.rstrip("*_").endswith(":")):
            leading.text += f"\n\n{text}"
            leading = None
        elif token.type == "bullet_list_open":
            by_item, leading = True, None
        elif text:
            leading = add(token, text)
    return [one for one in found if one.text.strip()]

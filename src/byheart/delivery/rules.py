"""Tells a lasting rule or preference from an order for the moment. In doubt, it is not one."""

import re
from dataclasses import dataclass
from typing import Literal

from byheart.delivery import wordings

LONGEST_RULE = 400
MOST_A_TURN = 3
_PASTED_LINES = 8

_CODE = re.compile(r"`[^`\n]*+`")
_QUOTED = re.compile(r"\"[^\"\n]*+\"|“[^“”\n]*+”|「[^「」\n]*+」|«[^«»\n]*+»|„[^„“\n]*+“")
_SENTENCE = re.compile(r"(?:`[^`\n]*+`|\"[^\"\n]*+\"|[^.!?。！？]|[.!?](?=[^\s.!?]))++[.!?。！？]*")
_NOT_PROSE = re.compile(
    r"\s{4}|\t|[>#$+|/<{\[]|- ?\[|\w+:\d|(?:warning|error|hint|note|help): ", re.I
)


@dataclass(frozen=True, slots=True)
class Rule:
    text: str
    """The user's own sentence."""
    kind: Literal["rule", "preference"]
    everywhere: bool


def rules_in(message: str) -> list[Rule]:
    rules = []
    lines = _typed_lines(message)
    is_errand = any(
        wordings.FOR_NOW.search(line) or wordings.TASK.search(line) for line in map(_plain, lines)
    )
    for line in lines:
        for sentence in map(str.strip, _SENTENCE.findall(line)):
            if len(sentence) <= LONGEST_RULE and _is_rule(plain := _plain(sentence), is_errand):
                is_taste = wordings.PREFERENCE.search(plain)
                everywhere = bool(wordings.EVERYWHERE.search(plain))
                rules.append(Rule(sentence, "preference" if is_taste else "rule", everywhere))
    return rules[:MOST_A_TURN]


def _typed_lines(message: str) -> list[str]:
    """The lines that the user wrote to the agent, rather than pasted or dictated."""
    lines = [
        line for part in message.split("```")[::2] for line in part.splitlines() if line.strip()
    ]
    typed = []
    for line in lines if len(lines) <= _PASTED_LINES else (lines[0], lines[-1]):
        if not _NOT_PROSE.match(line):
            typed.append(line.strip().lstrip("-*• "))
        introduces = line.rstrip().endswith((":", "：")) and "```" not in message
        if introduces and not wordings.LASTING.search(_plain(line)):
            break
    return typed


def _plain(sentence: str) -> str:
    """Words inside code or quotation marks are not the user's voice."""
    return _QUOTED.sub("code", _CODE.sub("code", sentence)).casefold().replace("’", "'").strip()


def _is_rule(sentence: str, is_errand: bool) -> bool:
    """Amid an errand, only what is said outright to last is taken for a rule."""
    if wordings.FOR_NOW.search(sentence) or wordings.NOT_AN_ORDER.search(sentence):
        return False
    sentence = wordings.OPENING.sub("", sentence)
    if wordings.EMPTY.fullmatch(wordings.LASTING.sub("", sentence).strip(" ,.!。！，、")):
        return False
    is_standing = wordings.STANDING_ORDER.search(sentence) or wordings.PREFERENCE.search(sentence)
    is_order = wordings.ORDER.search(sentence)
    if wordings.LASTING.search(sentence):
        return bool(is_standing or is_order)
    if is_errand:
        return False
    if is_order and wordings.GENERAL.search(sentence):
        return True
    return bool(is_standing and wordings.PRACTICE.search(sentence))

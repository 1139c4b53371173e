"""Tells a lasting rule or preference from an order for the moment. In doubt, it is not one."""

import re
from dataclasses import dataclass
from typing import Literal

from byheart.delivery import wordings
from byheart.delivery.authorship import split_prompt

LONGEST_RULE = 400
MOST_A_TURN = 3
_PASTED_LINES = 8
_PASTE = "\ufffc"
"""Stands for what was pasted, so that the words around it do not join into a new sentence."""

_CODE = re.compile(r"`[^`\n]*+`")
_QUOTED = re.compile(
    r"\"[^\"\n]*+\"|“[^“”\n]*+”|「[^「」\n]*+」|«[^«»\n]*+»|„[^„“\n]*+“"
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w))*+['’]"
)
_SENTENCE = re.compile(
    rf"(?:{_CODE.pattern}|{_QUOTED.pattern}|[^.!?。！？]|[.!?](?=[^\s.!?]))++[.!?。！？]*"
)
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
            is_whole = len(sentence) <= LONGEST_RULE and _PASTE not in sentence
            if is_whole and _is_rule(plain := _plain(sentence), is_errand):
                is_taste = wordings.PREFERENCE.search(plain)
                everywhere = bool(wordings.EVERYWHERE.search(plain))
                rules.append(Rule(sentence, "preference" if is_taste else "rule", everywhere))
    return rules[:MOST_A_TURN]


def _typed_lines(message: str) -> list[str]:
    """The lines that the user wrote to the agent, rather than pasted or dictated."""
    stand_ins = (
        part.text if part.origin == "typed" else f"\n{_PASTE}\n" if "\n" in part.text else _PASTE
        for part in split_prompt(message)
        if part.origin != "client"
    )
    text = "".join(stand_ins)
    lines = [line for line in text.splitlines() if line.strip() not in ("", _PASTE)]
    typed = []
    for line in lines if len(lines) <= _PASTED_LINES else (lines[0], lines[-1]):
        if not _NOT_PROSE.match(line):
            typed.append(line.strip().lstrip("-*• "))
        # Nothing marks where the text ends that such a line introduces.
        introduces = line.rstrip().endswith((":", "：")) and not _is_marked_off(text, line)
        if introduces and not wordings.LASTING.search(_plain(line)):
            break
    return typed


def _is_marked_off(text: str, lead_in: str) -> bool:
    return text.partition(lead_in)[2].lstrip().startswith(_PASTE)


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

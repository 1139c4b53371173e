"""How much a memory matters before anyone has used it, and which things it names."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from byheart.domain.records import Memory

Importance = Literal["low", "medium", "high"]
IMPORTANCE: dict[str, float] = {"low": 0.5, "medium": 0.7, "high": 0.9}
"""The importance that each of the three words stands for."""

_BY_TYPE = {
    "Decision": 0.30,
    "Error": 0.25,
    "Learning": 0.25,
    "Discovery": 0.20,
    "Pattern": 0.20,
    "Task": 0.15,
    "Context": 0.10,
    "Conversation": 0.10,
}
_OTHERWISE = 0.05
_FOR_LENGTH, _FULL_LENGTH = 0.15, 300
_FOR_AN_ENTITY, _COUNTED_ENTITIES = 0.05, 3

# It opens with one class of rare characters, which the engine skips to many times faster.
_SIGN = re.compile(
    r"""[`_./A-Z](?:
        (?<=`) (?P<quoted>[^`\n]{2,60})`
      | (?P<named>
            (?<=[a-z][A-Z]) [\w./]*                   # camelCase
          | (?<=[^\W\d][_./]) \w{2}[\w./]*            # snake_case, a path or a dotted name
          | (?<=[A-Z]) [A-Z\d]{2}[\w./]*              # an acronym or an error code
          | (?<=[a-z,]\ [A-Z]) [a-z]{2,}[\w./]*)      # a name inside a sentence
      | (?<=[A-Z]) [a-z]*(?:\ [A-Z][a-z]*\b)+         # Title Case, which names nothing
    )""",
    re.VERBOSE,
)


def base_importance(memory: Memory) -> float:
    """From 0 to 1: as given, or else the type's share, plus some for length and for entities."""
    if memory.importance is not None:
        return memory.importance
    opening = memory.content[:_FULL_LENGTH]  # every hit shows this figure, so it must be quick
    named = len(list(islice(_entities(opening), _COUNTED_ENTITIES)))
    length = _FOR_LENGTH * len(opening) / _FULL_LENGTH
    return round(_BY_TYPE.get(memory.type, _OTHERWISE) + length + _FOR_AN_ENTITY * named, 3)


def entities(text: str) -> list[str]:
    """The code, paths, error codes and names in the opening of a text, in lower case."""
    return list(_entities(text[:2000]))


def _entities(text: str) -> Iterator[str]:
    seen = set()
    for sign in _SIGN.finditer(text):
        start, end = sign.span()
        while sign["named"] is not None and start and text[start - 1].isalnum():
            start -= 1
        entity = text[start:end].strip("`. ").casefold()
        if sign.lastgroup and entity and entity not in seen:
            seen.add(entity)
            yield entity

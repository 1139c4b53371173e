"""Tells turns of a conversation from notes, by the form of the memories around each."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from byheart.search.arrays import Array, Mask, Rows
from byheart.search.collection import Collection
from byheart.search.cues import Mark

BEFORE, AFTER = 5, 3
_COUNTED = (Mark.SPOKEN, Mark.ASKS, Mark.PERSONAL, Mark.SHORT)
_OWN = Mark.SPOKEN | Mark.IN_SESSION | Mark.DECLARED_TURN
# A byte for the memory and one for each counted mark, so that one sum counts them all.
_TALLIES = np.array(
    [int.from_bytes([1, *(bool(marks & mark) for mark in _COUNTED), 0]) for marks in range(256)]
)


@dataclass(frozen=True, slots=True)
class Surroundings:
    windows: Rows
    """A column for each row, with the row itself at `BEFORE`, and -1 past its session's ends."""
    exists: Mask
    marks: Array
    """Of each of `windows`."""
    is_turn: Mask


def surroundings(collection: Collection, rows: Rows) -> Surroundings:
    windows = collection.around(rows, BEFORE, AFTER)
    windows[BEFORE] = rows
    exists = windows >= 0
    marks = collection.at("marks", windows) * exists
    forms = np.add.reduce(_TALLIES.take(marks) * exists) + (marks[BEFORE] & _OWN)
    is_turn = np.fromiter(map(_is_turn, forms.tolist()), np.bool_, len(rows))
    return Surroundings(windows, exists, marks, is_turn)


@lru_cache(maxsize=4096)
def _is_turn(form: int) -> bool:
    """Likeness of topic plays no part: related notes saved in a row are still notes."""
    size, *counts, own = form.to_bytes(len(_COUNTED) + 2)
    spoken, asking, personal, short = (count / size for count in counts)
    in_session = bool(own & Mark.IN_SESSION)
    if own & Mark.DECLARED_TURN:
        return True
    if spoken > 0.5:
        return bool(own & Mark.SPOKEN) and size > 2 and (personal > 0 or (in_session and size > 5))
    # Without names: short, with some that ask, and others that tell in the first or second person.
    telling = personal - asking
    if in_session:
        return size > 3 and asking > 0 and telling >= 0.25 and short >= 0.4
    return size > 5 and asking > 0 and telling >= 0.5 and short >= 0.8


def has(marks: Array, mark: int) -> Mask:
    return (marks & mark).astype(np.bool_)

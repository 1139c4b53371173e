"""Tells turns of a conversation from notes, by the form of the memories around each."""

from dataclasses import dataclass

import numpy as np

from byheart.search.arrays import Array, Mask, Rows
from byheart.search.collection import Collection
from byheart.search.cues import Mark

BEFORE, AFTER = 5, 3
_COUNTED = (Mark.SPOKEN, Mark.ASKS, Mark.PERSONAL, Mark.SHORT)
_TALLY = np.array([[bool(marks & mark) for mark in _COUNTED] for marks in range(256)], np.uint8)
_TALLY_WORDS = _TALLY.view(np.uint32).ravel()
"""For each value of `marks`, a byte for each counted mark, so that one sum counts them all."""


@dataclass(frozen=True, slots=True)
class Surroundings:
    windows: Rows
    """A column for each row, with the row itself at `BEFORE`, and -1 past its session's ends."""
    marks: Array
    """Of each of `windows`."""
    is_turn: Mask


def surroundings(collection: Collection, rows: Rows) -> Surroundings:
    """Likeness of topic plays no part: related notes saved in a row are still notes."""
    windows = collection.around(rows, BEFORE, AFTER)
    windows[BEFORE] = rows
    exists = windows >= 0
    marks = collection.at("marks", windows) * exists
    size = exists.sum(axis=0)
    tallies = _TALLY_WORDS.take(marks).sum(axis=0, dtype=np.uint32).view(np.uint8).reshape(-1, 4)
    spoken, asks, personal, short = tallies.T / size
    own = marks[BEFORE]
    in_session = has(own, Mark.IN_SESSION)
    named = has(own, Mark.SPOKEN) & (size > 2) & ((personal > 0) | in_session)
    nameless = (size > 3) & (asks > 0) & (asks < 0.6) & (personal >= 0.5)
    nameless &= short + 0.4 * in_session >= 0.8
    is_turn = np.where(spoken > 0.5, named, nameless) | has(own, Mark.DECLARED_TURN)
    return Surroundings(windows, marks, is_turn)


def has(marks: Array, mark: int) -> Mask:
    return (marks & mark).astype(np.bool_)

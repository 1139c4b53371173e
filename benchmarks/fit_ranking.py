"""Weights for the signals, from examples."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from fit_examples import TOP, Example
from fit_solvers import Lists, fit_logistic, fit_softmax
from quality_sets import CONVERSATIONS, family

from byheart.search.arrays import Array
from byheart.search.ranking.profiles import KEYWORDS
from byheart.search.ranking.rank import Weights, best_of_each
from byheart.search.ranking.signals import AT, SHORTLIST, SIGNALS

Sets = Mapping[str, Sequence[Example]]
Line = dict[str, float]

_MEANING = ("meaning", "word meanings", "word meanings nearby")
_OF_NOTES = ("meaning", "word meanings", "words", "word counts", "length", "later passage")
_OF_TURNS = tuple(name for name in SIGNALS if name not in ("baseline", "literal", "later passage"))
_REDUNDANT_IN_TURNS = ("word counts", "words nearby")
"""Beside the word meanings, these help the set that they are fitted on and harm the other."""
_EITHER_SIGN = ("length", "later passage", "only asks")
_PENALTY = 0.002
_PADDING = -1e4

# No set has identifiers for queries, or dated questions about notes, so these are chosen.
_LITERAL = 12.0
_NOTE_DATE = 4.0
_TURN_MEANING = 3.0
"""Fitted, it is near zero. This much costs turns nothing, and saves a note taken for a turn."""
_TURN_HANDICAP = 2.0
"""No set mixes the two. A note was chosen to be kept, and a turn was only said."""


def fit_signals(sets: Sets, mode: str) -> dict[str, Line]:
    """Turns start from the weights of notes, and move away as far as the evidence takes them."""
    if mode == "meaning":
        return {"note": _fit_line(sets, ("meaning",), {}, {})}
    talk = {name: sets[name] for name in sets if name in CONVERSATIONS}
    note = fit_notes(sets, mode, {})
    unused = _REDUNDANT_IN_TURNS if mode == "all" else _MEANING
    names = [name for name in _OF_TURNS if name not in unused]
    chosen = {name: note[name] for name in ("literal", "later passage")}
    if "meaning" in names:
        names.remove("meaning")
        chosen["meaning"] = _TURN_MEANING
    turn = _fit_line(talk, names, chosen, note)
    turn["baseline"] -= _TURN_HANDICAP
    return {"note": note, "turn": turn}


def fit_notes(sets: Sets, mode: str, chosen: Line) -> Line:
    notes = {name: sets[name] for name in sets if name not in CONVERSATIONS}
    names = [name for name in _OF_NOTES if mode == "all" or name not in _MEANING]
    names = [name for name in names if name not in chosen]
    return _fit_line(notes, names, {**chosen, "literal": _LITERAL, "date": _NOTE_DATE}, {})


def lines_as_weights(lines: dict[str, Line]) -> Weights:
    return Weights.of({KEYWORDS: {"signals": lines, "confidence": {}}}, KEYWORDS)


def set_share(name: str, sets: Sets) -> float:
    return 1 / sum(family(other) == family(name) for other in sets)


def recall(examples: Sequence[Example], weights: Weights) -> float:
    """R@10 under these weights."""
    return float(np.mean([_recall(example, weights) for example in examples if example.answers]))


def _recall(example: Example, weights: Weights) -> float:
    if example.found is None:
        return 0
    best = best_of_each(weights.shares(example.found).sum(axis=1), example.memories)
    return example.is_relevant[best[:TOP]].sum() / example.answers


def _fit_line(sets: Sets, names: Sequence[str], chosen: Line, prior: Line) -> Line:
    lists = [_lists(one, names, chosen, set_share(name, sets)) for name, one in sets.items()]
    start = np.array([prior.get(name, 0) for name in names])
    weights = fit_softmax(lists, start, _PENALTY, [name not in _EITHER_SIGN for name in names])
    line = {**dict(zip(names, weights.tolist(), strict=True)), **chosen}
    return {"baseline": _baseline(sets, line), **line}


def _lists(examples: Sequence[Example], names: Sequence[str], chosen: Line, share: float) -> Lists:
    answered = [example for example in examples if example.is_relevant.any()]
    values = np.zeros((len(answered), SHORTLIST, len(names)), np.float32)
    fixed = np.full(values.shape[:2], _PADDING)
    targets = np.zeros(values.shape[:2])
    for place, example in enumerate(answered):
        assert example.found
        signals = example.found.values
        fit = signals[[AT["meaning"], AT["word meanings"], AT["words"]]].T @ [1, 1, 0.1]
        kept = best_of_each(fit, example.memories)[:SHORTLIST]
        values[place, : len(kept)] = signals[[AT[name] for name in names]].T[kept]
        values[place, len(kept) :] = values[place, 0]
        fixed[place, : len(kept)] = _scores(signals, chosen)[kept]
        targets[place, : len(kept)] = example.is_relevant[kept] / example.answers
    return Lists(values, fixed, targets * share / len(examples))


def _baseline(sets: Sets, line: Line) -> float:
    """Puts notes and turns, with vectors or without, on one scale: odds of being the answer."""
    logits, labels, counts = [], [], []
    for name, examples in sets.items():
        for example in examples:
            if found := example.found:
                logits.append(_scores(found.values, line) - math.log(found.passages))
                labels.append(example.is_relevant)
                counts.append(np.full(len(found.rows), set_share(name, sets) / len(examples)))
    offsets = np.concatenate(logits)
    ones = np.ones((len(offsets), 1))
    return float(fit_logistic(ones, np.concatenate(labels), np.concatenate(counts), offsets, 0)[0])


def _scores(signals: Array, line: Line) -> Array:
    return np.array([line.get(name, 0) for name in SIGNALS]) @ signals

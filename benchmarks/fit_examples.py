"""What the ranking sees of each labelled question, kept so that weights can be tried on it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from quality_sets import Case
from quality_stores import loaded

from byheart.embedding import Model
from byheart.search import Filter
from byheart.search.arrays import Mask, Rows
from byheart.search.corpus import TableCorpus
from byheart.search.ranking.query import read_query
from byheart.search.ranking.signals import Candidates, find_candidates

TOP = 10


@dataclass(frozen=True)
class Example:
    found: Candidates | None
    memories: Rows
    """Equal for candidates that are passages of one memory."""
    is_relevant: Mask
    answers: int
    """How many memories are relevant, found or not."""


def collect(cases: Iterable[Case], model: Model, modes: Iterable[str]) -> dict[str, list[Example]]:
    """An example for each question, under each value of `Query.signals`."""
    examples: dict[str, list[Example]] = {mode: [] for mode in modes}
    for case in cases:
        if not case.documents:
            continue
        with loaded(case, model) as store, store.index.reading() as table:
            collection = TableCorpus([(table, store.index.source)], Filter())
            for mode, collected in examples.items():
                for question in case.questions:
                    query = store.query(question.query, signals=mode)
                    found = find_candidates(collection, query, read_query(query).parts[0], TOP)
                    rows = found.rows if found else np.zeros(0, np.intp)
                    hits = np.array([id in question.relevant for id in collection.ids(rows)], bool)
                    memories = collection.heads(rows)
                    collected.append(Example(found, memories, hits, len(question.relevant)))
    return examples

"""A search in the database: it draws candidates, and the usual ranking orders them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np

from byheart.search.collection import Collection, within_budget
from byheart.search.filters import Filter
from byheart.search.index import Index
from byheart.search.postgres.closest import distance
from byheart.search.postgres.conditions import Condition
from byheart.search.postgres.drawing import Drawing, Wanted
from byheart.search.postgres.index import PostgresIndex, read_together
from byheart.search.postgres.sample import Drawn, NeighboursMissing, Sample, Statistics
from byheart.search.postgres.sketches import sketch_literal
from byheart.search.postgres.tables import Tables
from byheart.search.ranking.keywords import POSTINGS_BUDGET, worth_of_terms
from byheart.search.ranking.rank import Hit
from byheart.search.ranking.reading import Part, Reading
from byheart.search.ranking.timing import near_span
from byheart.search.table import Table
from byheart.stores.base import Source

DRAWN = 160
"""Passages from each space: about three for each seed of the ranking."""
_DRAWN_PER_HIT = 4

Judged = tuple[list[Hit], dict[str, str]]


def judge_sample(
    indexes: Sequence[Index],
    in_memory: Mapping[Index, Table],
    reading: Reading,
    filter: Filter,
    k: int,
    judge: Callable[[Collection], Judged],
) -> Judged:
    """What `judge` makes of the indexes as one collection, from which it wants `k` hits."""
    remote = [index for index in indexes if isinstance(index, PostgresIndex)]
    condition = Condition.of(filter)

    def search(tables: Sequence[Tables]) -> Judged:
        drawings = {
            index: Drawing(index.database, one, condition)
            for index, one in zip(remote, tables, strict=True)
            if one.state.passages
        }
        local = [(table, index.source) for index, table in in_memory.items() if len(table)]
        whole = _statistics(reading, list(drawings.values()), local)
        parts = list(map(partial(_wanted, remote[0], reading, whole), reading.parts))

        def spaces() -> list[tuple[Drawn | Table, Source]]:
            drawn = {
                index: Drawn(drawing, index.source, index.scheme)
                for index, drawing in drawings.items()
                if drawing.passages
            }
            held: dict[Index, Drawn | Table] = {**drawn, **in_memory}  # type: ignore[dict-item]
            return [(held[index], index.source) for index in indexes if held.get(index)]

        count = max(DRAWN, _DRAWN_PER_HIT * k)
        while True:  # until long memories no longer crowd out the others
            for drawing in drawings.values():
                drawing.draw(parts, count)
            judged = None
            while judged is None:
                try:
                    judged = judge(Sample(some, filter, whole)) if (some := spaces()) else ([], {})
                except NeighboursMissing:
                    continue
            if len(judged[0]) >= k or all(one.is_exhausted for one in drawings.values()):
                return judged
            count *= 4

    return read_together(remote, search)


def _statistics(
    reading: Reading, drawings: Sequence[Drawing], local: Sequence[tuple[Table, Source]]
) -> Statistics:
    states = [drawing.tables.state for drawing in drawings]
    passages, length = sum(one.passages for one in states), sum(one.length for one in states)
    asked = () if reading.query.signals == "meaning" else (part.terms for part in reading.parts)
    terms, frequencies = list(set(chain.from_iterable(asked))), Counter[int]()
    for drawing in drawings if terms else ():
        frequencies.update(drawing.frequencies(terms))
    if local:
        held = Collection(local, Filter())
        passages += held.passages
        length += sum(table.total_length for table, _ in local)
        frequencies.update(dict(zip(terms, held.postings(terms).frequencies.tolist(), strict=True)))
    return Statistics(passages, length, frequencies)


def _wanted(index: PostgresIndex, reading: Reading, whole: Statistics, part: Part) -> Wanted:
    query = reading.query
    frequencies = np.array([whole.frequencies.get(term, 0) for term in part.terms], np.intp)
    worth = worth_of_terms(part, frequencies, whole.passages)
    shares = (worth / (worth.sum() or 1)).tolist()
    read = within_budget(frequencies, POSTINGS_BUDGET).nonzero()[0].tolist()
    sketch = query.model and part.meaning and sketch_literal(query.model, part.meaning.vector)
    return Wanted(
        {part.terms[place]: shares[place] for place in read},
        distance(index.database.extension_schema, sketch) if sketch else None,
        near_span(part.period, query.now) if part.period and query.signals != "meaning" else None,
    )

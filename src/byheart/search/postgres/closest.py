"""How close passages are to a sketch: found by the graph, or by comparing all that pass."""

from dataclasses import dataclass

import numpy as np

from byheart.search.arrays import Array
from byheart.search.postgres.conditions import Condition, are_few
from byheart.search.postgres.sketches import BITS
from byheart.search.postgres.tables import Tables

_WIDEST_BEAM = 1000
_MOST_VISITED = 100_000
_PAIR = np.dtype([("number", ">i4"), ("distance", ">i4")])


@dataclass(frozen=True, slots=True)
class Compared:
    numbers: Array
    cosines: Array
    """Estimates, from the model's centre. NaN without a sketch on either side."""


def distance(schema: str, sketch: str) -> str:
    return f"(sketch OPERATOR({schema}.<~>) {sketch})"


def closest(
    tables: Tables, distance: str, condition: Condition, share: float, count: int
) -> Compared:
    """There are fewer than `count` only if no more pass. `share` is how many roughly do."""
    chosen = _comparing(distance, condition.also("sketch IS NOT NULL"))
    if tables.state.has_graph and not are_few(tables, share):
        tables.run(f"""SET LOCAL hnsw.ef_search = {min(int(count / share), _WIDEST_BEAM)};
            SET LOCAL hnsw.iterative_scan = relaxed_order;
            SET LOCAL hnsw.max_scan_tuples = {_MOST_VISITED}; SET LOCAL enable_sort = off""")
        found = _compared(tables, f"{chosen} ORDER BY apart LIMIT {count}")
        tables.run("SET LOCAL enable_sort = on")
        if len(found.numbers) == count:
            return found
    # `OFFSET` hides the order from the graph.
    return _compared(tables, f"SELECT * FROM ({chosen} OFFSET 0) AS one ORDER BY 2 LIMIT {count}")


def compare(tables: Tables, distance: str | None, condition: Condition) -> Compared:
    """All that pass."""
    return _compared(tables, _comparing(distance, condition))


def _comparing(distance: str | None, condition: Condition) -> str:
    apart = distance or "NULL::real"
    return f"SELECT number, {apart} AS apart FROM @passages AS passage WHERE {condition}"


def _compared(tables: Tables, statement: str) -> Compared:
    [packed] = tables.column(
        f"""SELECT string_agg(int4send(number) || int4send(coalesce(apart, -1)::integer), '')
        FROM ({statement}) AS compared"""
    )
    pairs = np.frombuffer(packed or b"", _PAIR)
    cosines = np.where(pairs["distance"] < 0, np.nan, np.cos(pairs["distance"] * (np.pi / BITS)))
    return Compared(pairs["number"].astype(np.int32), cosines)

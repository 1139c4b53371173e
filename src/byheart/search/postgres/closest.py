"""The passages whose sketches are closest to one: by the graph, or by comparing all that pass."""

from typing import Any

from byheart.search.postgres.conditions import Condition, are_few
from byheart.search.postgres.tables import Tables

_WIDEST_BEAM = 1000
_MOST_VISITED = 100_000


def distance(schema: str, sketch: str) -> str:
    return f"(sketch OPERATOR({schema}.<~>) {sketch})"


def closest(
    tables: Tables, columns: str, distance: str, condition: Condition, count: int
) -> list[tuple[Any, ...]]:
    """There are fewer than `count` only if no more pass."""
    chosen = f"FROM @passages AS passage WHERE {condition} AND sketch IS NOT NULL"
    if tables.state.has_graph and not are_few(tables, share := condition.share(tables)):
        tables.run(f"""SET LOCAL hnsw.ef_search = {min(int(count / share), _WIDEST_BEAM)};
            SET LOCAL hnsw.iterative_scan = relaxed_order;
            SET LOCAL hnsw.max_scan_tuples = {_MOST_VISITED}; SET LOCAL enable_sort = off""")
        found = tables.rows(f"SELECT {columns} {chosen} ORDER BY {distance} LIMIT {count}")
        tables.run("SET LOCAL enable_sort = on")
        if len(found) == count:
            return found
    # The graph cannot serve this order.
    return tables.rows(
        f"""SELECT {columns} FROM @passages AS passage WHERE number = ANY(ARRAY(
            SELECT number {chosen} ORDER BY {distance} + 0 LIMIT {count}
        ))"""
    )

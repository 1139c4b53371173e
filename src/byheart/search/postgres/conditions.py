"""A filter as a condition on the table of passages."""

from dataclasses import dataclass, replace
from typing import Self

from byheart.search.entries import facet_hash, key_of
from byheart.search.filters import Filter
from byheart.search.postgres.tables import Tables, hash_array

SCANNED = 10_000
"""So many passages are compared one by one about as quickly as a graph is searched."""
_SAMPLED = 1500

_SUPERSEDED = "EXISTS (SELECT FROM @successions WHERE old = passage.key)"


@dataclass(frozen=True, slots=True)
class Condition:
    """On `@passages AS passage`. An index can find the rows of each part."""

    required: tuple[str, ...]
    excluded: tuple[str, ...]

    @classmethod
    def of(cls, filter: Filter) -> Self:
        required = [_has_any(group) for group in (*zip(filter.all_of), *filter.any_of)]
        excluded = [_has_any(filter.none_of)] if filter.none_of else []
        if filter.since is not None:
            required.append(f"created >= {filter.since.timestamp()!r}")
        if filter.until is not None:
            required.append(f"created < {filter.until.timestamp()!r}")
        if filter.superseded is not None:
            (required if filter.superseded else excluded).append(_SUPERSEDED)
        if filter.except_ids:
            excluded.append(f"key = ANY({hash_array(map(key_of, filter.except_ids))})")
        return cls(tuple(required), tuple(excluded))

    def __str__(self) -> str:
        return " AND ".join([*self.required, *(f"NOT {one}" for one in self.excluded)]) or "true"

    def also(self, test: str) -> Self:
        return replace(self, required=(*self.required, test))

    def share(self, tables: Tables) -> float:
        """Roughly how many pass, from 0 to 1. It only chooses between ways to the same answer."""
        if not self.required or tables.state.passages <= SCANNED:
            return 1
        [share] = tables.column(
            f"SELECT avg(({self})::integer)::real FROM @passages AS passage "
            f"TABLESAMPLE SYSTEM ({min(100 * _SAMPLED / tables.state.passages, 100)})"
        )
        return share or 0


def are_few(tables: Tables, share: float) -> bool:
    """A scan takes longer the more pass, and a search of the graph the fewer do."""
    passing = share * tables.state.passages
    return passing <= SCANNED or passing * share <= SCANNED / 2


def _has_any(facets: tuple[str, ...]) -> str:
    return f"facets && {hash_array(map(facet_hash, facets))}"

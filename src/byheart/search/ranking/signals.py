"""The candidates for a query, and the value of each signal for each of them."""

from dataclasses import dataclass

import numpy as np

from byheart.search.arrays import Array, Floats, Mask, Rows
from byheart.search.corpus import Corpus
from byheart.search.entries import Mark
from byheart.search.queries import Query
from byheart.search.ranking.candidates import (
    BEFORE,
    KEYWORD_SHARE,
    Keywords,
    Seeds,
    Surroundings,
    find_seeds,
    has,
    nearness,
    surroundings,
)
from byheart.search.ranking.query import QueryPart, QueryVectors

SIGNALS = (
    "baseline",
    "meaning",
    "word meanings",
    "words",
    "word counts",
    "literal",
    "length",
    "later passage",
    "date",
    "words just before",
    "words nearby",
    "word meanings nearby",
    "question before",
    "topic nearby",
    "tells when",
    "specifics",
    "only asks",
)
AT = {name: place for place, name in enumerate(SIGNALS)}

SHORTLIST = 36
_SEEDS_PER_CANDIDATE = 1.4
_REPLIES = [BEFORE - 1, BEFORE + 1, BEFORE + 2]
_USUAL_LENGTH = 32
"""In terms. Only a longer passage has more than the usual chances to match by luck."""

# Which candidates are worth comparing token by token: rough weights for notes, and for turns.
_SHORTLIST_WEIGHTS = {
    "meaning": (1, 1),
    "words": (0.12, 0.65),
    "word counts": (0.03, 0),
    "literal": (1, 1),
    "length": (0, 0.08),
    "date": (0.3, 0.5),
    "words just before": (0, 0.3),
    "words nearby": (0, 0.25),
    "question before": (0, 0.8),
    "topic nearby": (0, 0.6),
    "tells when": (0, 0.2),
    "specifics": (0, 0.06),
    "baseline": (0, -0.18),
}
_SHORTLISTING = np.array([_SHORTLIST_WEIGHTS.get(name, (0, 0)) for name in SIGNALS], np.float32).T


@dataclass(frozen=True, slots=True)
class Candidates:
    """The shortlisted passages, with the value of each signal for each."""

    rows: Rows
    values: Floats
    """A line for each of `SIGNALS`, and a column for each row."""
    is_turn: Mask
    by_keywords: Mask
    """Rows that have no vector to compare."""
    passages: int
    """In the whole store."""
    words: int
    """In the query."""
    unknown: float
    """The share of the query's words that the store lacks."""

    @property
    def lines(self) -> Rows:
        """Which line of the weights applies to each row."""
        return self.is_turn + 2 * self.by_keywords


def find_candidates(corpus: Corpus, query: Query, part: QueryPart, k: int) -> Candidates | None:
    keywords = None if query.signals == "meaning" else Keywords(corpus, part)
    count = max(SHORTLIST, k)
    while True:  # until one long memory no longer crowds out the others
        seeds = find_seeds(corpus, query, part, keywords, int(count * _SEEDS_PER_CANDIDATE))
        if not len(seeds.rows):
            return None
        found = _shortlist(corpus, query, part, keywords, seeds, count)
        if len(found.rows) < count or len(set(corpus.heads(found.rows).tolist())) >= k:
            return found
        count *= 4


def _shortlist(
    corpus: Corpus,
    query: Query,
    part: QueryPart,
    keywords: Keywords | None,
    seeds: Seeds,
    count: int,
) -> Candidates:
    rows, around = _pool(corpus, seeds, with_replies=keywords is not None)
    values = np.zeros((len(SIGNALS), len(rows)), np.float32)
    values[AT["baseline"]] = 1
    is_turn = around.is_turn & (keywords is not None)
    by_keywords = ~corpus.at("embedded", rows) if part.meaning else np.ones(len(rows), bool)
    if keywords:
        _match_words(values, corpus, part, keywords, rows)
        if part.period:
            near = nearness(corpus.at("dated", rows), part.period, query.now)
            values[AT["date"]] = near - near.max()
        if is_turn.any():
            _read_context(values, keywords, seeds, around)
            _read_turns(values, corpus, part, rows, around)
    if part.meaning:
        # The rough cosine took every vector to lie at the usual distance from the centre.
        centre = part.meaning.centre
        spread = 1 + centre @ centre - 2 * corpus.projection(centre)[rows]
        stretch = np.sqrt(max(1 - centre @ centre, 1e-4) / np.maximum(spread, 1e-4))
        values[AT["meaning"]] = seeds.cosines[rows] * stretch * ~by_keywords
    as_note, as_turn = _SHORTLISTING @ values
    rough = np.where(is_turn, as_turn, as_note) + by_keywords * values[AT["words"]]
    if keywords and part.kinds:
        implied = keywords.implied_coverage(rows)
        values[AT["words"]] += implied
        rough += KEYWORD_SHARE * implied
    kept = (-rough).argsort(kind="stable")[:count]
    found = Candidates(
        rows[kept],
        values.take(kept, axis=1),
        is_turn[kept],
        by_keywords[kept],
        corpus.passages,
        part.words,
        keywords.unknown if keywords else 0,
    )
    if keywords and part.meaning and part.meaning.token_terms:
        windows = around.windows.take(kept, axis=1)
        _match_tokens(found, corpus, part, part.meaning, keywords, windows)
    return found


def _pool(corpus: Corpus, seeds: Seeds, *, with_replies: bool) -> tuple[Rows, Surroundings]:
    """The seeds, and the turns beside them: an answer may share no word with its question."""
    rows = _distinct(seeds.rows)
    around = surroundings(corpus, rows)
    if not (with_replies and around.is_turn.any()):
        return rows, around
    beside = around.windows.take(_REPLIES, axis=0).compress(around.is_turn, axis=1).ravel()
    beside = beside[(beside >= 0) & (seeds.rough[beside] > -np.inf)]
    rows = _distinct(np.concatenate([rows, beside]))
    return rows, surroundings(corpus, rows)


def _distinct(rows: Rows) -> Rows:
    """Sorted, and several times quicker than `np.unique`."""
    rows = rows.copy()
    rows.sort()
    is_first = np.ones(len(rows), bool)
    is_first[1:] = rows[1:] != rows[:-1]
    return rows[is_first]


def _match_words(
    values: Floats, corpus: Corpus, part: QueryPart, keywords: Keywords, rows: Rows
) -> None:
    counts, lengths = keywords.counts(rows), corpus.at("length", rows)
    values[AT["words"]] = keywords.coverage(counts)
    values[AT["word counts"]] = keywords.bm25(counts, lengths)
    if part.is_terse:
        values[AT["literal"]] = (values[AT["words"]] > 0.999) / part.words
    if part.identifiers:
        named = np.sqrt(keywords.coverage_of(counts, part.identifiers) / 2)
        values[AT["literal"]] = np.maximum(values[AT["literal"]], named)
    values[AT["length"]] = np.log(np.maximum(lengths / _USUAL_LENGTH, 1))
    if (parts := corpus.at("part", rows)).any():
        # A text opens with its subject, so a later passage must add a word to be as good.
        adds_nothing = keywords.coverage(counts * (keywords.counts(rows - parts) == 0)) == 0
        values[AT["later passage"]] = (parts > 0) & adds_nothing


def _read_context(values: Floats, keywords: Keywords, seeds: Seeds, around: Surroundings) -> None:
    """What the turns around each row add to it."""
    counts, own = keywords.counts(around.windows), values[AT["words"]]
    just_before = counts[BEFORE - 2 : BEFORE + 1].max(axis=0)
    values[AT["words just before"]] = keywords.coverage(just_before) - own
    values[AT["words nearby"]] = keywords.coverage(counts.max(axis=0)) - own
    rough = np.maximum(seeds.rough.take(around.windows), 0) * around.exists
    asked = has(around.marks[BEFORE - 1], Mark.ASKS)
    values[AT["question before"]] = np.maximum(rough[BEFORE - 1] - seeds.floor, 0) * asked
    values[AT["topic nearby"]] = np.add.reduce(rough) / np.add.reduce(around.exists)


def _read_turns(
    values: Floats, corpus: Corpus, part: QueryPart, rows: Rows, around: Surroundings
) -> None:
    marks = around.marks[BEFORE]
    if part.asks_when or part.period:
        values[AT["tells when"]] = (has(marks, Mark.TELLS_TIME) - 0.5) * (
            0.4 + 0.6 * part.asks_when
        )
    values[AT["specifics"]] = np.log1p(corpus.at("specifics", rows), dtype=np.float32)
    values[AT["only asks"]] = has(marks, Mark.ENDS_ASKING)


def _match_tokens(
    found: Candidates,
    corpus: Corpus,
    part: QueryPart,
    meaning: QueryVectors,
    keywords: Keywords,
    windows: Rows,
) -> None:
    """For each token of the query, its likeness to the closest token of each passage."""
    counts = corpus.at("tokens", found.rows)
    (places,) = counts.nonzero()
    if not len(places):
        return
    rows, counts = found.rows[places], counts[places]
    distances = corpus.token_distances(rows, meaning.token_bits)
    closest: Array = np.minimum.reduceat(distances, counts.cumsum() - counts)
    # The root makes a fair match of every word worth more than a perfect match of a few.
    likeness = np.sqrt(np.maximum(1 - closest * (2 / len(meaning.vector)), 0), dtype=np.float32)
    if part.kinds:  # a product is a perfect match for the words for its kind
        likeness[keywords.implied(rows)[:, meaning.token_terms]] = 1
    weights = keywords.worth[meaning.token_terms] * meaning.token_emphasis
    weights /= weights.sum()
    own = found.values[AT["word meanings"], places] = likeness @ weights
    if found.is_turn.any():  # only neighbours that are candidates too have been compared
        places_by_row = np.full(len(corpus) + 1, len(rows), np.min_scalar_type(len(rows)))
        places_by_row[rows] = np.arange(len(rows))
        padded = np.concatenate([likeness, likeness[:1] * 0])
        beside = padded.take(places_by_row.take(windows.take(places, axis=1)), axis=0)
        found.values[AT["word meanings nearby"], places] = beside.max(axis=0) @ weights - own

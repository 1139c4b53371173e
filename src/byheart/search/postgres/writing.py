"""Writes a page of changed memories to an index's tables."""

from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from byheart.embedding import Model
from byheart.search.arrays import Array
from byheart.search.entries import ROW, Entry
from byheart.search.postgres.sketches import BITS, sketches
from byheart.search.postgres.tables import (
    BLOCK_BITS,
    POSTING,
    Tables,
    array_of,
    hash_array,
    signed,
    unsigned,
)
from byheart.search.segments import LARGEST_COUNT

# In binary, a bit string is its length followed by its bytes, so it travels as `bytea`.
_COPIED = "int4 int4 int8 int8 int8 float8 float8 text int8[] bytea bytea bytea int8[] bytea"
_BITS_HEADER = BITS.to_bytes(4)
# A client that freezes must not keep every other from reading. What a crash loses is derived again.
_WRITING = """SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL lock_timeout = '50s';
    SET LOCAL synchronous_commit = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"""


def write_page(
    tables: Tables, model: Model, cursor: str, keys: Sequence[int], entries: Sequence[Entry]
) -> bool:
    """Put the entries in the place of what the keys name. False if another process was first."""
    with tables.connection.transaction():
        tables.run(_WRITING)
        claimed = tables.rows(
            "UPDATE byheart_indexes SET cursor = %s, written = DEFAULT "
            "WHERE id = %s AND cursor IS NOT DISTINCT FROM %s RETURNING next_number",
            *(cursor, tables.state.id, tables.state.cursor),
        )
        if claimed and (keys or entries):
            _replace(tables, model, claimed[0][0], keys, entries)
    return bool(claimed)


def remove(tables: Tables, model: Model, keys: Sequence[int]) -> None:
    """Take these memories out ahead of the index's cursor."""
    with tables.connection.transaction():
        tables.run(_WRITING)
        entry = f"SELECT next_number FROM byheart_indexes WHERE id = {tables.state.id} FOR UPDATE"
        for first in tables.column(entry):
            held = tables.column(f"SELECT key FROM @passages WHERE key = ANY({hash_array(keys)})")
            _replace(tables, model, first, list(map(unsigned, held)), [])


def _replace(
    tables: Tables, model: Model, first: int, keys: Sequence[int], entries: Sequence[Entry]
) -> None:
    gone = tables.rows(
        f"DELETE FROM @passages WHERE key = ANY({hash_array(keys)}) RETURNING number, fields, terms"
    )
    _replace_successions(tables, entries, keys)
    memories = [entry for entry in entries if not entry.rows[0].erased]
    rows = np.array([row for entry in memories for row in entry.rows], ROW)
    counted = [terms for entry in memories for terms in entry.terms]
    terms = np.fromiter(chain.from_iterable(counted), np.uint64).view(np.int64)
    sizes = np.array([len(one) for one in counted], np.intp)
    if memories:
        _copy_passages(tables, model, first, memories, rows, np.split(terms, sizes.cumsum()[:-1]))

    postings = np.empty(len(terms), POSTING)
    postings["number"] = np.arange(first, first + len(rows)).repeat(sizes)
    counts = np.fromiter(chain.from_iterable(one.values() for one in counted), np.int64)
    postings["count"] = counts.clip(max=LARGEST_COUNT)
    gone_terms = np.frombuffer(b"".join(row[2] for row in gone), "<i8")
    _count_terms(tables, terms, gone_terms)
    if len(gone_terms):
        numbers = np.array([row[0] for row in gone]).repeat([len(row[2]) // 8 for row in gone])
        kept_terms, kept = _take_blocks(tables, gone_terms, numbers)
        terms, postings = np.concatenate([kept_terms, terms]), np.concatenate([kept, postings])
    _append_postings(tables, terms, postings)

    changes = _totals(rows) - _totals(np.frombuffer(b"".join(row[1] for row in gone), ROW))
    tables.rows(
        """UPDATE byheart_indexes SET memories = memories + %s, unembedded = unembedded + %s,
            passages = passages + %s, length = length + %s, next_number = %s, version = DEFAULT
        WHERE id = %s""",
        *(*changes.tolist(), first + len(rows), tables.state.id),
    )


def _totals(rows: Array) -> Array:
    heads = rows["part"] == 0
    lacking = heads & (rows["scale"] == 0)
    return np.array([heads.sum(), lacking.sum(), len(rows), rows["length"].sum()], np.int64)


def _replace_successions(tables: Tables, entries: Sequence[Entry], keys: Sequence[int]) -> None:
    tables.run(f"DELETE FROM @successions WHERE key = ANY({hash_array(keys)})")
    links = [
        (signed(old), signed(head.key), entry.id, head.created, head.sequence)
        for entry in entries
        for head in entry.rows[:1]
        for old in set(entry.supersedes)
    ]
    if links:
        with tables.connection.cursor().copy(tables.sql("COPY @successions FROM STDIN")) as copy:
            for link in links:
                copy.write_row(link)


def _copy_passages(
    tables: Tables, model: Model, first: int, entries: list[Entry], rows: Array, terms: list[Array]
) -> None:
    vectors = [entry.vectors.passages for entry in entries if entry.vectors]
    scales = rows["scale"][rows["scale"] > 0, None]
    sketched = iter(sketches(model, np.concatenate(vectors) * scales) if vectors else ())
    fields, place = rows.view(np.uint8).reshape(len(rows), -1), 0
    statement = tables.sql("COPY @passages FROM STDIN (FORMAT binary)")
    with tables.connection.cursor().copy(statement) as copy:
        copy.set_types(_COPIED.split())
        for entry in entries:
            facets = [signed(label) for label in entry.labels if label != entry.rows[0].key]
            for row in entry.rows:
                sketch = vector = None
                if entry.vectors:
                    sketch = _BITS_HEADER + next(sketched).tobytes()
                    vector = entry.vectors.passages[row.part].tobytes()
                order = (signed(row.session), row.sequence, row.created, row.dated)
                tags = [] if row.part else list(map(signed, entry.tags))
                content = (fields[place].tobytes(), vector, tags, terms[place].tobytes())
                naming = (first + place, row.part, signed(row.key))
                copy.write_row((*naming, *order, entry.id, facets, sketch, *content))
                place += 1


def _count_terms(tables: Tables, added: Array, removed: Array) -> None:
    terms, places = np.unique(np.concatenate([added, removed]), return_inverse=True)
    changes = np.bincount(places, np.repeat([1, -1], [len(added), len(removed)])).astype(np.int64)
    terms, changes = terms[changes != 0], changes[changes != 0]
    tables.run(
        f"""INSERT INTO @terms AS held
        SELECT * FROM unnest({array_of(terms, "bigint")}, {array_of(changes)})
        ON CONFLICT (term) DO UPDATE SET passages = held.passages + excluded.passages;
        DELETE FROM @terms
        WHERE term = ANY({array_of(terms[changes < 0], "bigint")}) AND passages = 0"""
    )


def _take_blocks(tables: Tables, terms: Array, numbers: Array) -> tuple[Array, Array]:
    """Delete the blocks that hold these postings. Returns the other postings that they held."""
    pairs = np.unique(np.stack([terms, numbers >> BLOCK_BITS]), axis=1)
    blocks = tables.rows(
        f"""DELETE FROM @postings AS held
        USING unnest({array_of(pairs[0], "bigint")}, {array_of(pairs[1])}) AS gone (term, block)
        WHERE (held.term, held.block) = (gone.term, gone.block) RETURNING held.term, packed"""
    )
    postings = np.frombuffer(b"".join(packed for _, packed in blocks), POSTING)
    sizes = [len(packed) // POSTING.itemsize for _, packed in blocks]
    kept = ~np.isin(postings["number"], numbers)
    return np.array([term for term, _ in blocks], np.int64).repeat(sizes)[kept], postings[kept]


def _append_postings(tables: Tables, terms: Array, postings: Array) -> None:
    if not len(terms):
        return
    order = np.lexsort((postings["number"], terms))
    terms, postings = terms[order], postings[order]
    blocks = postings["number"] >> BLOCK_BITS
    opens = np.append(True, (terms[1:] != terms[:-1]) | (blocks[1:] != blocks[:-1])).nonzero()[0]
    packed, ends = postings.tobytes(), (np.append(opens, len(terms)) * POSTING.itemsize).tolist()
    tables.rows(
        f"""INSERT INTO @postings AS held
        SELECT * FROM unnest({array_of(terms[opens], "bigint")}, {array_of(blocks[opens])}, %b)
        ON CONFLICT (term, block) DO UPDATE SET packed = held.packed || excluded.packed""",
        [packed[start:end] for start, end in pairwise(ends)],
    )

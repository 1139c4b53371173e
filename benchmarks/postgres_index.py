"""Recall on the PostgreSQL index: its time, what it misses, and the memory of byheart's process.

    python benchmarks/postgres_index.py fill URL DATA --sizes 10000 1000000
    python benchmarks/postgres_index.py measure URL DATA --sizes 10000 1000000 --against-local

Each size is a project of blended notes (see blended_notes.py) in the database at URL. `fill` can be
interrupted and run again. DATA holds the sets named in SETS, whose questions are the queries.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from blended_notes import BATCH, Blender, note_id
from encoding_cache import CachedModel
from quality_sets import Document, Question, read_lines

import byheart
from byheart.embedding.calibration import centres
from byheart.memory.context import Context
from byheart.search import Filter, Query, search
from byheart.search.arrays import top
from byheart.search.local.index import LocalIndex
from byheart.search.postgres.candidates import CandidateQuery, QueryTerms, distance
from byheart.search.postgres.index import CANDIDATES, read_together
from byheart.search.postgres.tables import Condition, sketch_literal

SETS = ("askubuntu", "cosqa", "locomo", "til-filler")
TAGS = (None, "half", "some", "few")
TOP = 10


def opened(options, size):
    return byheart.open(
        options.url, f"notes-{size}", index="postgres", home=options.home, owner="bench"
    )


def space_of(client):
    return Context(client._app.services, client._caller).require_project().id


def fill(options):
    blender = None
    for size in options.sizes:
        with opened(options, size) as client:
            engine, space = client._app.engine, space_of(client)
            if blender is None:
                model = CachedModel(engine.settings, options.cache or engine.settings.home)
                corpora = (options.data / name / "corpus.jsonl" for name in SETS)
                texts = [one.text for path in corpora for one in read_lines(path, Document)]
                blender = Blender(model, texts)
            started = time.monotonic()
            for batch in range(size // BATCH):
                if not engine.store.get([note_id(space, batch * BATCH)]):
                    engine.store.write(list(blender.records(batch, space)))
            print(f"{size:,}: stored in {time.monotonic() - started:.0f} s", flush=True)
            started = time.monotonic()
            while not engine.indexes[space].build(60):
                print(f"{size:,}: indexing, {time.monotonic() - started:.0f} s", flush=True)
            print(f"{size:,}: indexed in {time.monotonic() - started:.0f} s", flush=True)


def questions(options, first=0):
    """Evenly from each set that has any."""
    paths = [path for name in SETS if (path := options.data / name / "queries.jsonl").exists()]
    each = options.queries // len(paths)
    sets = [read_lines(path, Question) for path in paths]
    return [one.query for asked in sets for one in asked[first :: len(asked) // each][:each]]


def time_calls(options, size):
    """In a process of its own. Each query is new, and a third as many others warm it up."""
    figures = {}
    with opened(options, size) as client:
        index = client._app.engine.indexes[space_of(client)]
        if not index.build(0.1) or index.count(Filter()) < size:
            raise SystemExit(f"The project of {size:,} is not ready: run `fill`.")
        for query in questions(options, 1)[::3]:
            client.recall(query, TOP)
        for place, tag in enumerate(TAGS):
            times = []
            for query in questions(options, 2)[place % 3 :: 3] if tag else questions(options):
                started = time.perf_counter()
                hits = client.recall(query, TOP, tags=tag and [tag])
                times.append(1000 * (time.perf_counter() - started))
                assert len(hits) == TOP
            figures[tag] = np.percentile(times, [50, 95])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return figures, peak / (1e6 if sys.platform == "darwin" else 1e3)


def count_found(options, size):
    """For each tag, the shares of the exact top ten that are found: by vector, and as hits."""
    with opened(options, size) as client:
        engine, space, figures = client._app.engine, space_of(client), {}
        index, model = engine.indexes[space], engine.model
        local = LocalIndex(engine.store, engine.settings.home / "local", model, space)
        for tag in TAGS:
            filter = Filter(all_of=(f"tag:{tag}",) if tag else (), none_of=("archived",))
            asked = questions(options)[:: 3 if tag else 1]
            by_vector = vector_shares(index, model, filter, asked)
            as_hits = []
            for text in asked if options.against_local else ():
                query = Query(text, model, engine.clock())
                ours, exact = (
                    {m.id for m in search([one], query, filter, TOP)} for one in (index, local)
                )
                as_hits.append(len(ours & exact) / TOP)
            figures[tag] = (*by_vector, np.mean(as_hits) if as_hits else np.nan)
        local.close()
        return figures


def vector_shares(index, model, filter, asked):
    """Of the ten closest among all that pass: by plain cosine, and from the model's centre."""
    ids, vectors = index.vectors(filter)
    centre, shares = centres(model).vector, []
    offsets = vectors @ centre
    spreads = np.sqrt(1 + centre @ centre - 2 * offsets)
    probes = np.array([model.load().encode(text, query=True).vector for text in asked])
    for some in np.array_split(probes, len(probes) // 25 + 1):
        for probe, plain in zip(some, some @ vectors.T, strict=True):
            drawn = read_together([index], partial(candidates, index, model, probe, filter))
            centred = (plain - offsets - (probe - centre) @ centre) / spreads
            exact = [[ids[row] for row in top(scores, TOP)] for scores in (plain, centred)]
            shares.append([len(drawn.intersection(best)) / TOP for best in exact])
    return np.mean(shares, axis=0)


def candidates(index, model, probe, filter, tables):
    """What a search by meaning alone hands to the ranking."""
    apart = distance(index.database.extension_schema, sketch_literal(model, probe))
    candidates = CandidateQuery(index.database, tables[0], Condition.of(filter))
    candidates.fetch([QueryTerms({}, apart, None)], CANDIDATES)
    return {id for _, _, id, *_ in candidates.passages.values()}


def apart(step, options, size):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(step, options, size).result()


def measure(options):
    print("| Memories | Filter | p50 ms | p95 ms | Top 10 by cosine | Centred | Hits | Peak MB |")
    print("|--:|---|--:|--:|--:|--:|--:|--:|")
    for size in options.sizes:
        times, megabytes = apart(time_calls, options, size)
        found = {} if options.times_only else apart(count_found, options, size)
        for tag in TAGS:
            shares = [f"{share:.1%}" for share in found.get(tag, [np.nan] * 3)]
            cells = [f"{size:,}", tag or "none", *(f"{ms:.1f}" for ms in times[tag]), *shares]
            print(
                "|", " | ".join([*cells, f"{megabytes:.0f}"]).replace("nan%", ""), "|", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["fill", "measure"])
    parser.add_argument("url")
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--queries", type=int, default=300)
    parser.add_argument("--cache", type=Path, help="a folder of encodings, kept between runs")
    parser.add_argument("--home", type=Path, help="keeps the local index between runs")
    parser.add_argument("--times-only", action="store_true")
    parser.add_argument("--against-local", action="store_true", help="compare the hits too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.home = options.home or Path(scratch)
        (fill if options.step == "fill" else measure)(options)

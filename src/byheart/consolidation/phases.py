"""The phases of one run over one space. Each can be repeated, so a run may stop anywhere."""

import heapq
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, timedelta
from functools import cached_property, partial

import numpy as np

from byheart.consolidation.clusters import (
    NeighbourGraph,
    Step,
    find_clusters,
    neighbour_graph,
)
from byheart.consolidation.relevance import (
    STEP,
    MemoryWithUsage,
    ids_in,
    is_expired,
    is_protected,
    iterate_with_usage,
    load_with_usage,
    relevance,
    transient_reason,
)
from byheart.consolidation.state import PLANS, Horizon, Phase
from byheart.consolidation.summaries import Cluster, Compression, Vocabulary, reasons
from byheart.domain import facets
from byheart.embedding.calibration import calibrate_vectors
from byheart.errors import StoreError
from byheart.memory.context import Context
from byheart.memory.edit import archive
from byheart.memory.stored import StoredMemory
from byheart.memory.usage import MOST_LINKS, Links, Usage, batches, importance, read, revise
from byheart.search import CURRENT, UNARCHIVED, Filter

MOST_REPLAYED = 50
LEAST_IMPORTANCE = 0.3
RECENT = timedelta(days=7)
REST = timedelta(hours=20)
"""Less than a day, so that a daily run that starts a little early still replays."""


def replay(context: Context, space: str, *, dry_run: bool) -> int:
    """Strengthen the most important recent memories, at most once a day. Returns how many."""
    now = context.now.astimezone(UTC)

    def weight(loaded: MemoryWithUsage) -> float:
        return importance(loaded.stored.memory, loaded.usage)

    def mark_replayed(id: str, usage: Usage) -> Usage:
        return usage.replayed(now) if is_rested(usage) else usage

    def is_rested(usage: Usage) -> bool:
        return usage.replayed_at is None or now - usage.replayed_at >= REST

    recent = replace(CURRENT, since=now - RECENT, until=now + REST)
    best = heapq.nlargest(MOST_REPLAYED, iterate_with_usage(context, [space], recent), key=weight)
    ids = [
        candidate.stored.id
        for candidate in best
        if weight(candidate) >= LEAST_IMPORTANCE and is_rested(candidate.usage)
    ]
    if not dry_run:
        revise(context.engine, Usage, ids, mark_replayed)
    return len(ids)


@dataclass(frozen=True, slots=True)
class Association:
    ids: tuple[str, str]
    similarity: float
    reasons: list[str]


def discover(
    context: Context, ids: Sequence[str], graph: NeighbourGraph, vocabulary: Vocabulary, step: Step
) -> list[Association]:
    """The most similar pairs in the band, of notes that count each other among their nearest."""
    settings, found = context.engine.settings, list[Association]()
    in_band = graph.mutual & (graph.similarity >= settings.association_min_similarity)
    in_band &= graph.similarity <= settings.association_max_similarity
    held: dict[str, set[str]] = {}
    for edges in batches(in_band.nonzero()[0].tolist()):
        step(len(found) / (settings.association_max_pairs or 1))
        pairs = [(ids[graph.first[edge]], ids[graph.second[edge]]) for edge in edges]
        unread = {id for pair in pairs for id in pair} - held.keys()
        for id, links in read(context.engine, Links, unread).items():
            held[id] = set(links.strengths(context.now))
        for edge, (one, other) in zip(edges, pairs, strict=True):
            if len(found) >= settings.association_max_pairs:
                return found
            is_full = max(len(held[one]), len(held[other])) >= MOST_LINKS
            if is_full or other in held[one] or one in held[other]:
                continue
            notes = [stored.memory for stored in context.load([one, other]).values()]
            if len(notes) == 2 and (why := reasons(notes[0], notes[1], vocabulary)):
                found.append(Association((one, other), float(graph.similarity[edge]), why))
                held[one].add(other)
                held[other].add(one)
    return found


def link(context: Context, associations: Sequence[Association]) -> None:
    partners: dict[str, list[str]] = {}
    for first, second in (association.ids for association in associations):
        partners.setdefault(first, []).append(second)
        partners.setdefault(second, []).append(first)

    def add_links(id: str, links: Links) -> Links:
        for other in partners[id]:
            links = links.joined(other, context.now, used=False)
        return links

    revise(context.engine, Links, list(partners), add_links)


_VOCABULARY_SAMPLE = 1000
_VECTORS_A_STEP = 400
_NOTES = CURRENT.without(facets.form("episode"))


@dataclass(frozen=True, slots=True)
class Request:
    horizon: Horizon
    dry_run: bool = False
    full_forgetting: bool = False


@dataclass
class Outcome:
    """What a run did, or would do, over all its spaces."""

    processed: int = 0
    total_relevance: float = 0
    replayed: int = 0
    links_pruned: int = 0
    clusters: int = 0
    associations: list[Association] = field(default_factory=list)
    summaries: list[StoredMemory] = field(default_factory=list)
    archived: dict[str, str] = field(default_factory=dict)
    """The reason for each."""
    spared: int = 0
    """Expired notes that only full forgetting would archive."""
    unembedded: int = 0


class Consolidation:
    """One run over one space. Its phases share what they read."""

    def __init__(self, context: Context, space: str, request: Request, outcome: Outcome) -> None:
        self._context = context
        self._settings = context.engine.settings
        self._index = context.engine.indexes[space]
        self._space = space
        self._request = request
        self._outcome = outcome
        self._filter = PLANS[request.horizon].filter(context.now)
        self._ids = ids_in(context, space, self._filter)
        self._expired: list[str] = []
        self._notes: tuple[list[str], NeighbourGraph | None] | None = None
        self._all_embedded = True
        self._clusters: list[Cluster] = []
        outcome.processed += len(self._ids)

    def run(self, phase: Phase, step: Step) -> None:
        phases: dict[Phase, Callable[[Step], None]] = {
            "decay": self._decay,
            "cluster": self._cluster,
            "associate": self._associate,
            "compress": self._compress,
            "forget": self._forget,
        }
        phases[phase](step)

    def _decay(self, step: Step) -> None:
        for number, ids in enumerate(batches(self._ids, STEP)):
            step(number * STEP / len(self._ids))
            batch = load_with_usage(self._context, ids)
            for loaded in batch:
                score = self._relevance(loaded)
                self._outcome.total_relevance += score
                if self._is_expired(loaded, score):
                    self._expired.append(loaded.stored.id)
            self._prune_links([loaded for loaded in batch if loaded.links.to])
        self._outcome.replayed += replay(self._context, self._space, dry_run=self._request.dry_run)

    def _relevance(self, loaded: MemoryWithUsage) -> float:
        now = self._context.now
        links = len(loaded.links.strengths(now))
        return relevance(loaded.stored.memory, loaded.usage, links, now, self._settings)

    def _is_expired(self, loaded: MemoryWithUsage, score: float) -> bool:
        return is_expired(
            loaded.stored.memory, loaded.usage, score, self._context.now, self._settings
        )

    def _prune_links(self, batch: Sequence[MemoryWithUsage]) -> None:
        now, targets = self._context.now, [id for loaded in batch for id in loaded.links.to]
        erased = set(targets) - set(self._index.passing(targets, Filter())) if targets else set()

        def dead(links: Links) -> list[str]:
            held = links.strengths(now)
            return [id for id in links.to if id in erased or id not in held]

        counts = {loaded.stored.id: count for loaded in batch if (count := len(dead(loaded.links)))}
        self._outcome.links_pruned += sum(counts.values())
        if not self._request.dry_run:
            engine = self._context.engine
            revise(engine, Links, list(counts), lambda _, old: old.without(dead(old), now))

    def _cluster(self, step: Step) -> None:
        ids, graph = self._neighbours(lambda share: step(0.8 * share))
        if graph:
            found = find_clusters(graph, self._settings, lambda share: step(0.8 + 0.2 * share))
            self._clusters = [[ids[row] for row in rows.tolist()] for rows in found]
            self._outcome.clusters += len(found)

    def _associate(self, step: Step) -> None:
        ids, graph = self._neighbours(step)
        if graph:
            found = discover(self._context, ids, graph, self._vocabulary, step)
            if not self._request.dry_run:
                link(self._context, found)
            self._outcome.associations += found

    def _compress(self, step: Step) -> None:
        context, dry_run = self._context, self._request.dry_run
        whole = self._all_embedded and self._filter == UNARCHIVED
        vocabulary = self._vocabulary if self._clusters else Vocabulary()
        written = Compression(context, self._space, vocabulary, dry_run).summarise(
            self._clusters, step, whole=whole
        )
        self._outcome.summaries += written
        if not self._settings.compression_preserve_originals:
            for summary in written:
                sources = context.load(summary.memory.cites).values()
                self._archive(
                    [source for source in sources if not is_protected(source.memory)], "summarised"
                )

    def _forget(self, step: Step) -> None:
        full = self._request.full_forgetting or self._settings.full_forgetting
        for number, ids in enumerate(batches(self._expired, STEP)):
            step(number * STEP / len(self._expired))
            superseded = set(self._index.passing(ids, Filter(superseded=True)))
            by_reason: dict[str, list[StoredMemory]] = {}
            for loaded in load_with_usage(self._context, ids):
                # Judged again, since it may have changed meanwhile.
                if self._is_expired(loaded, self._relevance(loaded)):
                    stored = loaded.stored
                    transient = transient_reason(stored.memory, superseded=stored.id in superseded)
                    if transient or full:
                        by_reason.setdefault(f"idle {transient or 'note'}", []).append(stored)
                    else:
                        self._outcome.spared += 1
            for reason, notes in by_reason.items():
                self._archive(notes, reason)

    def _archive(self, notes: Sequence[StoredMemory], reason: str) -> None:
        why = f"{reason}, by {self._request.horizon} consolidation"
        judged = {note.id: note.record.revision for note in notes}
        if not self._request.dry_run:
            unchanged = partial(_is_unchanged, judged)
            notes = archive(self._context, judged, why, only_if=unchanged)
            self._log(notes, why)
        self._outcome.archived |= {note.id: reason for note in notes}

    def _log(self, notes: Sequence[StoredMemory], reason: str) -> None:
        """Each memory's history has the same entry. The file holds no text, so erasure need not."""
        if not (notes and (folder := self._settings.consolidation_archive_path)):
            return
        path, when = folder / "metadata" / "archived.jsonl", self._context.now.isoformat()
        lines = [json.dumps({"id": note.id, "at": when, "reason": reason}) + "\n" for note in notes]
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a", encoding="utf-8") as file:
                file.writelines(lines)
        except OSError as error:
            raise StoreError(
                f"Cannot write {path}: {error.strerror}. Correct `consolidation_archive_path`."
            ) from error

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        sample = self._ids[:: len(self._ids) // _VOCABULARY_SAMPLE + 1]
        vocabulary = Vocabulary()
        for ids in batches(sample, STEP):
            self._context.engine.gate.wait_until_idle()
            vocabulary.learn([stored.memory for stored in self._context.load(ids).values()])
        return vocabulary

    def _neighbours(self, step: Step) -> tuple[list[str], NeighbourGraph | None]:
        self._notes = self._notes or self._read_neighbours(step)
        return self._notes

    def _read_neighbours(self, step: Step) -> tuple[list[str], NeighbourGraph | None]:
        notes = replace(_NOTES, since=self._filter.since, until=self._filter.until)
        wanted = self._index.count(notes)
        ids, vectors = list[str](), np.zeros((0, 0), np.float32)
        for batch in batches(self._ids if wanted > 1 else [], _VECTORS_A_STEP):
            step(0)
            found, block = self._index.vectors(notes, among=batch)
            if found:
                if not ids:
                    vectors = np.empty((len(self._ids), block.shape[1]), np.float32)
                vectors[len(ids) : len(ids) + len(found)] = block
                ids += found
        if wanted > max(len(ids), 1):
            self._all_embedded = False
            self._outcome.unembedded += wanted - len(ids)
        if len(ids) < 2:
            return ids, None
        calibrate_vectors(vectors := vectors[: len(ids)], self._context.engine.model)
        return ids, neighbour_graph(vectors, step)


def _is_unchanged(revisions: dict[str, str], stored: StoredMemory) -> bool:
    return revisions[stored.id] == stored.record.revision

"""One run over one space. Every phase can be done twice, so a run may be cut short anywhere."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from byheart.errors import StoreError
from byheart.lifecycle import associations, attached
from byheart.lifecycle.associations import Association
from byheart.lifecycle.calibration import calibrate
from byheart.lifecycle.clusters import find_clusters
from byheart.lifecycle.compression import Cluster, Compression
from byheart.lifecycle.concepts import Vocabulary
from byheart.lifecycle.horizons import PLANS, Horizon, Phase
from byheart.lifecycle.links import Links
from byheart.lifecycle.neighbours import Graph, Step, neighbour_graph
from byheart.lifecycle.relevance import is_protected, is_spent, passing_nature, relevance
from byheart.lifecycle.replay import replay
from byheart.lifecycle.survey import LIVE, STEP, Seen, ids_in, look_at
from byheart.memory.archiving import archive
from byheart.memory.context import Context
from byheart.memory.stored import Stored
from byheart.search import Filter

_VOCABULARY_SAMPLE = 1000
_VECTORS_A_STEP = 400
_NOTES = Filter(none_of=(*LIVE.none_of, "form:episode"), superseded=False)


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
    summaries: list[Stored] = field(default_factory=list)
    archived: dict[str, str] = field(default_factory=dict)
    """The reason for each."""
    spared: int = 0
    """Spent notes that only full forgetting would archive."""
    unembedded: int = 0


class Consolidation:
    def __init__(self, context: Context, space: str, request: Request, outcome: Outcome) -> None:
        self._context = context
        self._settings = context.engine.settings
        self._index = context.engine.indexes[space]
        self._space = space
        self._request = request
        self._outcome = outcome
        self._filter = PLANS[request.horizon].filter(context.now)
        self._ids = ids_in(context, space, self._filter)
        self._spent: list[str] = []
        self._notes: tuple[list[str], Graph | None] | None = None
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
        for number, ids in enumerate(attached.batches(self._ids, STEP)):
            step(number * STEP / len(self._ids))
            batch = look_at(self._context, ids)
            for seen in batch:
                score = self._relevance(seen)
                self._outcome.total_relevance += score
                if self._is_spent(seen, score):
                    self._spent.append(seen.stored.id)
            self._prune_links([seen for seen in batch if seen.links.to])
        self._outcome.replayed += replay(self._context, self._space, dry_run=self._request.dry_run)

    def _relevance(self, seen: Seen) -> float:
        now = self._context.now
        links = len(seen.links.strengths(now))
        return relevance(seen.stored.memory, seen.usage, links, now, self._settings)

    def _is_spent(self, seen: Seen, score: float) -> bool:
        return is_spent(seen.stored.memory, seen.usage, score, self._context.now, self._settings)

    def _prune_links(self, batch: Sequence[Seen]) -> None:
        now, targets = self._context.now, [id for seen in batch for id in seen.links.to]
        erased = set(targets) - set(self._index.passing(targets, Filter())) if targets else set()

        def dead(links: Links) -> list[str]:
            held = links.strengths(now)
            return [id for id in links.to if id in erased or id not in held]

        counts = {seen.stored.id: count for seen in batch if (count := len(dead(seen.links)))}
        self._outcome.links_pruned += sum(counts.values())
        if not self._request.dry_run:
            engine = self._context.engine
            attached.revise(engine, Links, list(counts), lambda _, old: old.without(dead(old), now))

    def _cluster(self, step: Step) -> None:
        ids, graph = self._neighbours(lambda share: step(0.8 * share))
        if graph:
            found = find_clusters(graph, self._settings, lambda share: step(0.8 + 0.2 * share))
            self._clusters = [[ids[row] for row in rows.tolist()] for rows in found]
            self._outcome.clusters += len(found)

    def _associate(self, step: Step) -> None:
        ids, graph = self._neighbours(step)
        if graph:
            found = associations.discover(self._context, ids, graph, self._vocabulary, step)
            if not self._request.dry_run:
                associations.link(self._context, found)
            self._outcome.associations += found

    def _compress(self, step: Step) -> None:
        context, dry_run = self._context, self._request.dry_run
        whole = self._all_embedded and self._filter == LIVE
        vocabulary = self._vocabulary if self._clusters else Vocabulary()
        written = Compression(context, self._space, vocabulary, dry_run).summarise(
            self._clusters, step, whole=whole
        )
        self._outcome.summaries += written
        if not self._settings.compression_preserve_originals:
            for summary in written:
                sources = context.load(summary.memory.cites).values()
                self._archive(
                    [one for one in sources if not is_protected(one.memory)], "summarised"
                )

    def _forget(self, step: Step) -> None:
        full = self._request.full_forgetting or self._settings.full_forgetting
        for number, ids in enumerate(attached.batches(self._spent, STEP)):
            step(number * STEP / len(self._spent))
            superseded = set(self._index.passing(ids, Filter(superseded=True)))
            by_reason: dict[str, list[Stored]] = {}
            for seen in look_at(self._context, ids):
                if self._is_spent(seen, self._relevance(seen)):  # it may have changed meanwhile
                    stored = seen.stored
                    nature = passing_nature(stored.memory, superseded=stored.id in superseded)
                    if nature or full:
                        by_reason.setdefault(f"idle {nature or 'note'}", []).append(stored)
                    else:
                        self._outcome.spared += 1
            for reason, notes in by_reason.items():
                self._archive(notes, reason)

    def _archive(self, notes: Sequence[Stored], reason: str) -> None:
        why = f"{reason}, by {self._request.horizon} consolidation"
        judged = {note.id: note.record.revision for note in notes}
        if not self._request.dry_run:
            unchanged = partial(_is_unchanged, judged)
            notes = archive(self._context, judged, why, only_if=unchanged)
            self._log(notes, why)
        self._outcome.archived |= {note.id: reason for note in notes}

    def _log(self, notes: Sequence[Stored], reason: str) -> None:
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
            step = "Correct `consolidation_archive_path`."
            raise StoreError(f"Cannot write {path}: {error.strerror}. {step}") from error

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        sample = self._ids[:: len(self._ids) // _VOCABULARY_SAMPLE + 1]
        vocabulary = Vocabulary()
        for ids in attached.batches(sample, STEP):
            self._context.engine.backlog.give_way()
            vocabulary.learn([stored.memory for stored in self._context.load(ids).values()])
        return vocabulary

    def _neighbours(self, step: Step) -> tuple[list[str], Graph | None]:
        self._notes = self._notes or self._read_neighbours(step)
        return self._notes

    def _read_neighbours(self, step: Step) -> tuple[list[str], Graph | None]:
        notes = replace(_NOTES, since=self._filter.since, until=self._filter.until)
        wanted = self._index.count(notes)
        ids, vectors = list[str](), np.zeros((0, 0), np.float32)
        for batch in attached.batches(self._ids if wanted > 1 else [], _VECTORS_A_STEP):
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
        calibrate(vectors := vectors[: len(ids)], self._context.engine.model)
        return ids, neighbour_graph(vectors, step)


def _is_unchanged(revisions: dict[str, str], stored: Stored) -> bool:
    return revisions[stored.id] == stored.record.revision

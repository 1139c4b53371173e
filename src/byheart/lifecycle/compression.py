"""Keeps one summary for each cluster: written once, revised in place, retired with its cluster."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC
from functools import partial

from byheart.lifecycle import attached
from byheart.lifecycle.concepts import Vocabulary
from byheart.lifecycle.neighbours import Step
from byheart.lifecycle.summaries import compose
from byheart.lifecycle.survey import ids_in
from byheart.memory.archiving import archive
from byheart.memory.context import Context
from byheart.memory.stored import Stored
from byheart.memory.transactions import atomically
from byheart.records import SUMMARY_TAG, Memory, Record, derived_id
from byheart.search import Filter

READ_MEMBERS = 20

_RETIRED = "its cluster is gone"
_CLUSTERS_A_COMMIT = 2

Cluster = Sequence[str]
"""Ids, the most typical first."""


class Compression:
    def __init__(self, context: Context, space: str, vocabulary: Vocabulary, dry_run: bool) -> None:
        self._context = context
        self._space = space
        self._vocabulary = vocabulary
        self._dry_run = dry_run
        self._known: set[str] = set()
        """The summaries that were there at the start, and those of this run."""

    def summarise(self, clusters: Sequence[Cluster], step: Step, *, whole: bool) -> list[Stored]:
        """The summaries that are new or changed. `whole`: every note was looked at."""
        context, written = self._context, list[Stored]()
        earlier: dict[str, Stored] = {}
        context.engine.catch_up()
        summaries = ids_in(context, self._space, Filter(all_of=("form:summary",)))
        for ids in attached.batches(summaries):
            step(0)
            earlier |= context.load(ids)
        citing: dict[str, list[str]] = {}
        for summary in earlier.values():
            for cited in summary.memory.cites:
                citing.setdefault(cited, []).append(summary.id)
        work: list[tuple[Cluster, str]] = []
        for cluster in clusters:
            shared = Counter(id for member in cluster for id in citing.get(member, ()))
            heir = next((id for id, _ in shared.most_common() if id in earlier), None)
            if whole or not shared:  # a part of a cluster must not overwrite the summary of all
                earlier.pop(heir or "", None)
                work.append((cluster, heir or derived_id("m", self._space, *sorted(cluster))))
        self._known = {*summaries, *(id for _, id in work)}
        for number, batch in enumerate(attached.batches(work, _CLUSTERS_A_COMMIT)):
            step(number * _CLUSTERS_A_COMMIT / len(work))
            written += (new := atomically(context.engine, partial(self._write, batch)))
            # Both wrote in the same instant. Whoever sees that retires the same one.
            doubles = [max(one.id, id) for one in new for id in self._rivals(one.memory.cites)]
            if not self._dry_run:
                archive(context, doubles, _RETIRED, only_if=_is_untouched)
        # Where originals are archived, their cluster is gone and its summary must stay.
        if whole and context.engine.settings.compression_preserve_originals and not self._dry_run:
            archive(context, list(earlier), _RETIRED, only_if=_is_untouched)
        return written

    def _write(self, work: Sequence[tuple[Cluster, str]]) -> list[Stored]:
        store = self._context.engine.store
        work = [(cluster, id) for cluster, id in work if not self._rivals(cluster)]
        existing = store.get([id for _, id in work])
        revised = (self._summary(cluster, id, existing.get(id)) for cluster, id in work)
        summaries = [summary for summary in revised if summary]
        if summaries and not self._dry_run:
            store.write([summary.record for summary in summaries])
        return summaries

    def _rivals(self, cluster: Cluster) -> list[str]:
        """What a teammate's run, which has a lease of its own, has just made of these notes."""
        cites = tuple(f"cites:{id}" for id in cluster[:READ_MEMBERS])
        citing = Filter(("form:summary",), (cites,), none_of=("archived",))
        return [id for id in ids_in(self._context, self._space, citing) if id not in self._known]

    def _summary(self, cluster: Cluster, id: str, record: Record | None) -> Stored | None:
        context = self._context
        if record and record.erased:
            return None
        old = Stored.read(record) if record else None
        members = list(context.load(cluster[:READ_MEMBERS]).values())
        # A summary may be shared, and a captured rule may not.
        if private := {one.id for one in members if one.memory.is_captured_rule}:
            members = [one for one in members if one.id not in private]
            cluster = [member for member in cluster if member not in private]
        if len(members) < 1 + bool(private) or (old and not _is_untouched(old)):
            return None
        length = context.engine.settings.compression_max_length
        subject = self._vocabulary.shared([member.memory for member in members])
        content = compose(members, len(cluster), subject, length)
        cites, now = tuple(sorted(cluster)), context.now.astimezone(UTC)
        if old and (old.memory.content, old.memory.cites, old.memory.archived_at) == (
            content,
            cites,
            None,
        ):
            return None
        # No history: it would quote notes that are no longer cited, where erasure cannot find them.
        memory = Memory(
            content=content,
            created_at=old.memory.created_at if old else now,
            updated_at=now,
            form="summary",
            tags=(SUMMARY_TAG,),
            cites=cites,
        )
        if record:
            return Stored(record.revised(memory), memory)
        return Stored(
            Record.create(id, "memory", self._space, context.caller.owner, memory), memory
        )


def _is_untouched(summary: Stored) -> bool:
    """One that its user has edited, pinned or archived is theirs, and is left as it is."""
    return all(version.change.endswith(_RETIRED) for version in summary.memory.history)

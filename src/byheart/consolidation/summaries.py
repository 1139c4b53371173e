"""One summary for each cluster, revised in place and archived when the cluster is gone."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, timedelta
from functools import partial
from itertools import chain

from byheart.consolidation.clusters import Step
from byheart.consolidation.relevance import ids_in
from byheart.domain import facets
from byheart.domain.importance import entities
from byheart.domain.records import SUMMARY_TAG, Memory, Record, derived_id
from byheart.memory import usage
from byheart.memory.context import Context
from byheart.memory.edit import archive
from byheart.memory.stored import StoredMemory, atomically
from byheart.search import UNARCHIVED, Filter
from byheart.search.terms import terms

NAMED = 3

_OPENING = 500
_HEADLINE = 80
_CLOSE_IN_TIME = timedelta(hours=24)
_LINK = re.compile(r"https?://\S+")
_WORD = re.compile(r"[^\W\d_][\w+#]{1,29}")
_FUNCTION_WORDS = re.compile(
    "a|about|after|all|also|always|an|and|any|are|as|at|back|be|because|been|before|being|but|by"
    "|can|could|did|do|does|doesn|don|each|few|for|from|get|had|has|have|here|how|if|in|instead"
    "|into|is|it|its|just|let|like|ll|make|many|may|me|more|most|must|my|need|never|no|not|now|of"
    "|off|often|on|once|one|only|or|other|our|out|over|re|same|see|should|so|some|something|than"
    "|that|the|their|them|then|there|these|they|think|this|those|through|to|too|two|up|us|use|used|uses"
    "|using|ve|very|want|wanted|was|way|we|were|what|when|where|whether|which|while|who|why|will|with"
    "|within|without|would|you|your"
).fullmatch


class Vocabulary:
    """How common each word is in a project, judged from a sample of its notes."""

    def __init__(self) -> None:
        self._notes = 0
        self._document_counts = Counter[str]()

    def learn(self, sample: Sequence[Memory]) -> None:
        self._notes += len(sample)
        self._document_counts.update(_document_counts(sample, _OPENING))

    def shared(self, memories: Sequence[Memory]) -> list[str]:
        """The most telling words among those in at least two, and a third, of these."""
        counts, headlined = (
            _document_counts(memories, _OPENING),
            _document_counts(memories, _HEADLINE),
        )
        least = max(2, len(memories) / 3)
        weights = {
            word: (count + headlined[word]) * self._rarity(word)
            for word, count in counts.items()
            if count >= least and not _FUNCTION_WORDS(word)
        }
        by_stem: dict[tuple[str, ...], str] = {}
        for word in sorted(weights, key=lambda word: (-weights[word], word))[: 3 * NAMED]:
            by_stem.setdefault(tuple(terms(word)), word)
        return list(by_stem.values())[:NAMED]

    def _rarity(self, word: str) -> float:
        return math.log1p((self._notes + 1) / (self._document_counts[word] + 1))


def reasons(one: Memory, other: Memory, vocabulary: Vocabulary) -> list[str]:
    """Why two notes belong together. Worked out when asked, so that no link keeps their words."""
    theirs = set(entities(other.text))
    named = [entity for entity in entities(one.text) if entity in theirs][:NAMED]
    shared = {
        "shared tags": [tag for tag in one.tags if tag in other.tags][:NAMED],
        "shared entities": named,
        "shared concepts": [word for word in vocabulary.shared([one, other]) if word not in named],
    }
    found = [f"{kind}: {', '.join(words)}" for kind, words in shared.items() if words]
    if abs(one.created_at - other.created_at) <= _CLOSE_IN_TIME:
        found.append("written within a day")
    return found


def _document_counts(memories: Sequence[Memory], length: int) -> Counter[str]:
    """How many of these have each word in their first `length` characters."""
    texts = (memory.text[:length].casefold() for memory in memories)
    return Counter(chain.from_iterable(set(_WORD.findall(_LINK.sub(" ", text))) for text in texts))


_LONGEST_QUOTE = 160
_SENTENCE_END = re.compile(r"(?<=[^\s.]{3}[.!?])\s+(?=[A-Z`])|(?<=[。！？])")
_QUOTATION = re.compile(r"- (.*) \((m_\w+)\)")


def compose(members: Sequence[StoredMemory], size: int, subject: Sequence[str], length: int) -> str:
    """`members` are the most typical of a cluster of `size`. Each line names its note."""
    text = f"{size} notes on {', '.join(subject)}:" if subject else f"{size} related notes:"
    quoted = set()
    for member in members:
        quote = _quote(member.memory)
        line = f"\n- {quote} ({member.id})"
        if quote and quote not in quoted and len(text) + len(line) <= length:
            quoted.add(quote)
            text += line
    return text[:length]


def drop_outdated_lines(context: Context, stored: StoredMemory) -> StoredMemory:
    """A summary without the lines whose notes have since been edited, superseded or erased."""
    if stored.memory.form != "summary":
        return stored
    lines = stored.memory.content.split("\n")
    quotations = {line: found for line in lines if (found := _QUOTATION.fullmatch(line))}
    cited = [found[2] for found in quotations.values()]
    current = context.engine.indexes[stored.space].passing(cited, Filter(superseded=False))
    quotes = {id: _quote(source.memory) for id, source in context.load(current).items()}
    outdated = {line for line, found in quotations.items() if quotes.get(found[2]) != found[1]}
    if not outdated:
        return stored
    kept = [line for line in lines[1:] if line not in outdated]
    content = "\n".join(["Related notes, less those that have changed since:", *kept])
    return replace(stored, memory=stored.memory.model_copy(update={"content": content}))


def _quote(memory: Memory) -> str:
    """The heading or first sentence. Where that is too long, the cut is shown."""
    opening = memory.text[: 4 * _LONGEST_QUOTE].strip()
    if opening.startswith("#") or memory.title:
        opening = opening.lstrip("# ").partition("\n")[0]
    sentence = _SENTENCE_END.split(" ".join(opening.partition("\n\n")[0].split()), 1)[0]
    if len(sentence) <= _LONGEST_QUOTE:
        return sentence
    return sentence[:_LONGEST_QUOTE].rsplit(" ", 1)[0] + " …"


READ_MEMBERS = 20

_RETIRED = "its cluster is gone"
_CLUSTERS_A_COMMIT = 2

Cluster = Sequence[str]
"""Ids, the most typical first."""


class Compression:
    """Writes the summaries of one space."""

    def __init__(self, context: Context, space: str, vocabulary: Vocabulary, dry_run: bool) -> None:
        self._context = context
        self._space = space
        self._vocabulary = vocabulary
        self._dry_run = dry_run
        self._known: set[str] = set()
        """The summaries that were there at the start, and those of this run."""

    def summarise(
        self, clusters: Sequence[Cluster], step: Step, *, whole: bool
    ) -> list[StoredMemory]:
        """The summaries that are new or changed. `whole`: every note was looked at."""
        context, written = self._context, list[StoredMemory]()
        earlier: dict[str, StoredMemory] = {}
        if mirror := context.engine.mirror:
            mirror.catch_up()
        summaries = ids_in(context, self._space, Filter().having(facets.form("summary")))
        for ids in usage.batches(summaries):
            step(0)
            earlier |= context.load(ids)
        citing: dict[str, list[str]] = {}
        for summary in earlier.values():
            for cited in summary.memory.cites:
                citing.setdefault(cited, []).append(summary.id)
        work: list[tuple[Cluster, str]] = []
        for cluster in clusters:
            shared = Counter(id for member in cluster for id in citing.get(member, ()))
            previous = next((id for id, _ in shared.most_common() if id in earlier), None)
            if whole or not shared:  # a part of a cluster must not overwrite the summary of all
                earlier.pop(previous or "", None)
                work.append((cluster, previous or derived_id("m", self._space, *sorted(cluster))))
        self._known = {*summaries, *(id for _, id in work)}
        for number, batch in enumerate(usage.batches(work, _CLUSTERS_A_COMMIT)):
            step(number * _CLUSTERS_A_COMMIT / len(work))
            written += (new := atomically(context.engine, partial(self._write, batch)))
            # Both wrote in the same instant. Whoever sees that retires the same one.
            duplicates = [
                max(summary.id, id)
                for summary in new
                for id in self._concurrent_summaries(summary.memory.cites)
            ]
            if not self._dry_run:
                archive(context, duplicates, _RETIRED, only_if=_is_untouched)
        # Where originals are archived, their cluster is gone and its summary must stay.
        if whole and context.engine.settings.compression_preserve_originals and not self._dry_run:
            archive(context, list(earlier), _RETIRED, only_if=_is_untouched)
        return written

    def _write(self, work: Sequence[tuple[Cluster, str]]) -> list[StoredMemory]:
        store = self._context.engine.store
        work = [(cluster, id) for cluster, id in work if not self._concurrent_summaries(cluster)]
        existing = store.get([id for _, id in work])
        revised = (self._summary(cluster, id, existing.get(id)) for cluster, id in work)
        summaries = [summary for summary in revised if summary]
        if summaries and not self._dry_run:
            store.write([summary.record for summary in summaries])
        return summaries

    def _concurrent_summaries(self, cluster: Cluster) -> list[str]:
        """Summaries of these notes that a teammate's run, under its own lease, has just written."""
        cites = map(facets.cites, cluster[:READ_MEMBERS])
        citing = UNARCHIVED.having(facets.form("summary")).having_any(cites)
        return [id for id in ids_in(self._context, self._space, citing) if id not in self._known]

    def _summary(self, cluster: Cluster, id: str, record: Record | None) -> StoredMemory | None:
        """The cluster's new or revised summary. None if unchanged, erased or the user's own."""
        context = self._context
        if record and record.erased:
            return None
        old = StoredMemory.read(record) if record else None
        members = list(context.load(cluster[:READ_MEMBERS]).values())
        # A summary may be shared, and a captured rule may not.
        if private := {note.id for note in members if note.memory.is_captured_rule}:
            members = [note for note in members if note.id not in private]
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
            return StoredMemory(record.revised(memory), memory)
        return StoredMemory(
            Record.create(id, "memory", self._space, context.caller.owner, memory), memory
        )


def _is_untouched(summary: StoredMemory) -> bool:
    """Whether the user has never edited, pinned or archived the summary."""
    return all(version.change.endswith(_RETIRED) for version in summary.memory.history)

"""Earlier work on request: found by a question, opened by id, and forgotten."""

import math
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from byheart.errors import InvalidInput
from byheart.history.cache import HistoryCache
from byheart.history.commits import Commit, is_commit_id
from byheart.history.index import Closeness, WorkIndex, content_terms
from byheart.history.past import Past, embed_text
from byheart.history.relevance import is_same_work
from byheart.history.turns import Activity, Turn, load_turns, open_turn_log
from byheart.history.works import MOST_FILES_IN_WORK, Scores, Work, find_file_names, name_of
from byheart.memory.context import Context
from byheart.projects.git import readable
from byheart.projects.identity import clone_tag
from byheart.search import Filter, Query, search
from byheart.search.passages import embedded_part
from byheart.search.terms import term_hash, term_hashes, terms

_CANDIDATES = 10
_QUERY_CHARACTERS = 2000
_READ_CHARACTERS = 4000
_WAIT_SECONDS = 3
_WAIT_BY_ID_SECONDS = 20
_LEAST_SCORE = 0.55
_LEAST_SHARE_OF_BEST = 0.6
_UNRELATED_COSINE = 0.25
_QUESTION_TERMS = frozenset(
    terms("why reason decide decision change happen history earlier explain way like")
)


@dataclass(frozen=True, slots=True)
class PastWork:
    """A turn or a commit with its whole text."""

    work: Work
    source: Turn | Commit
    revert: Work | None = None
    """The commit that undid it."""

    @property
    def details(self) -> str:
        return self.source.answer if isinstance(self.source, Turn) else self.source.body

    @property
    def text(self) -> str:
        request = self.source.request if isinstance(self.source, Turn) else ""
        parts = (request[:_READ_CHARACTERS], self.details[:_READ_CHARACTERS])
        return "\n".join([self.work.title, *parts, *map(name_of, self.work.changed[:20])])

    def describe(self) -> str:
        """All that is known of it, besides its date and the files that it changed."""
        if isinstance(source := self.source, Commit):
            parts = {"Message": f"{source.subject}\n\n{source.body}".strip()}
            parts["Deleted"] = ", ".join(source.deleted[:MOST_FILES_IN_WORK])
            parts["Diff"] = f"git show {source.id.removeprefix('c_')}"
        else:
            done = source.activity
            failures = (
                f"`{run.command}`: {run.error}" + f" What worked: {run.worked}" * bool(run.worked)
                for run in done.failures
            )
            parts = {
                "Asked": source.request,
                "Answer": "\n\n".join(source.answers),
                "Read": ", ".join(done.read[:MOST_FILES_IN_WORK]),
                "Failed": "\n".join(failures),
                "Branch": done.branch,
                "Commit": done.commit,
            }
        return "\n".join(f"{label}: {text}" for label, text in parts.items() if text)


def open_work(context: Context, ids: Sequence[str], *, wait: bool = True) -> dict[str, PastWork]:
    """The commits, and the turns' requests, among these ids. `wait`: for the whole log."""
    turn_log = open_turn_log(context)
    if not any(is_commit_id(id) or (turn_log and turn_log.get(id)) for id in ids):
        return {}
    if (past := context.services.pasts.open(context)) is None:
        return {}
    until = time.monotonic() + (_WAIT_BY_ID_SECONDS if wait else _WAIT_SECONDS)
    for id in filter(is_commit_id, ids):
        if not past.wait_for_commit(id, until - time.monotonic()):
            _explain_gaps(context, past)
    return load_work(context, past, ids)


def load_work(context: Context, past: Past, ids: Collection[str]) -> dict[str, PastWork]:
    """Turns come from the store, so that nothing is shown that has been erased."""
    turn_log = open_turn_log(context)
    activities = filter(None, map(turn_log.get, ids)) if turn_log else ()
    hidden = _saved_in_diverged_clones(context, ids)
    turns = load_turns(context, (turn for turn in activities if turn.id not in hidden))
    found: dict[str, tuple[Work, Turn | Commit]] = {
        turn.id: (Work.from_turn(turn), turn) for turn in turns
    }
    with past.lock:
        found |= {id: (past.index.works[id], past.commits[id]) for id in ids if id in past.commits}
        return {
            id: PastWork(*found[id], past.index.find_revert(found[id][0]))
            for id in ids
            if id in found
        }


def _saved_in_diverged_clones(context: Context, ids: Collection[str]) -> set[str]:
    tags = {clone_tag(clone.git_stamp) for clone in context.diverged_clones}
    requests = context.load(ids).values() if tags else ()
    return {request.id for request in requests if tags.intersection(request.memory.tags)}


def find_work(
    context: Context,
    query: str,
    count: int,
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[PastWork]:
    """The work that answers a question, best first. There is none if nothing fits well."""
    if (past := context.services.pasts.open(context)) is None:
        return []
    past.wait_for_newest(_WAIT_SECONDS)
    _explain_gaps(context, past)
    model, turn_log = context.engine.model, open_turn_log(context)
    if not (past.index.works or (turn_log and turn_log.bodies)):
        return []
    embedded, query = embedded_part(query.strip()), query[:_QUERY_CHARACTERS]
    words = list(dict.fromkeys(content_terms(terms(query))))
    words = [word for word in words if word not in _QUESTION_TERMS] or words
    has_vectors = past.index.has_vectors and model.loaded
    vector = embed_text(model, embedded, query=True) if has_vectors else None
    names = find_file_names(query)
    start, end = since.timestamp() if since else -math.inf, until.timestamp() if until else math.inf
    with past.lock:
        index = past.index
        within = {id: work for id, work in index.works.items() if start <= work.time < end}
        weights = dict(zip(words, index.weigh(words, unknown=0.6), strict=True))
        cosines = index.compare(vector)
        ids = _list_candidates(index, within, weights, cosines, names)
    if turn_log and turn_log.bodies:
        ids += _search_turns(context, turn_log.space, turn_log.all(), query, names)
    # In a long log, some work is close to any question by chance.
    unrelated = max(_UNRELATED_COSINE, cosines.mean + 2.5 * cosines.deviation)
    hashed = {term_hash(word): weight for word, weight in weights.items()}
    scored = [
        (_score(found, hashed, cosines.get(id) - unrelated, names), found)
        for id, found in load_work(context, past, dict.fromkeys(ids)).items()
        # A turn with no answer and no edit is only a question, often the one being asked.
        if start <= found.work.time < end
        and (found.work.kind == "commit" or found.details or found.work.edited)
    ]
    scored.sort(key=lambda entry: (-entry[0], -entry[1].work.time))
    chosen: list[PastWork] = []
    for score, found in scored:
        is_good = score >= max(_LEAST_SCORE, _LEAST_SHARE_OF_BEST * scored[0][0])
        if is_good and not any(_is_repeat(found.work, other.work) for other in chosen):
            chosen.append(found)
    return chosen[:count]


def list_recent_commits(context: Context) -> dict[str, Commit]:
    """The commits that have been read from the log, by id."""
    if (past := context.services.pasts.open(context)) is None:
        return {}
    past.wait_for_newest(_WAIT_SECONDS)
    _explain_gaps(context, past)
    with past.lock:
        return dict(past.commits)


def trusts_commits(context: Context) -> bool:
    """Whether the user vouches for the default branch, by `byheart trust`."""
    if not (context.engine.settings.home / "team").exists():
        return False
    from byheart.team.checkout import checkout_of

    try:
        (checkout := checkout_of(context)).refresh(context)
    except InvalidInput as error:
        context.notice(f"The bodies of commits were left out. {error}")
        return False
    return checkout.consent.branch is not None


def forget_commits(context: Context, ids: Iterable[str]) -> list[str]:
    """Returns those that were found. They stay in git, and are never read again."""
    found = open_work(context, list(filter(is_commit_id, ids))).values()
    commits = [entry.source for entry in found if isinstance(entry.source, Commit)]
    if commits and (past := context.services.pasts.open(context)):
        past.forget_commits(commits)
        context.services.journal.erase_texts([commit.id for commit in commits])
    return [commit.id for commit in commits]


def erase_cached_commits(context: Context) -> None:
    context.services.pasts.close()
    if context.checkout and context.checkout.repository:
        cache = HistoryCache(context.engine.settings.home)
        cache.keep_only(readable(context.checkout.repository.folder), ())


def finish_reading(context: Context, until: float) -> int:
    """Wait, until that reading of `time.monotonic`. Returns how much is still to be embedded."""
    pasts = context.services.pasts
    if own := pasts.open(context):
        own.wait(until - time.monotonic())
        if own.failure:
            context.notice(*context.redact_errors([own.failure]))
    for past in pasts.all():
        past.wait(until - time.monotonic())
    return sum(past.unembedded or past.is_reading for past in pasts.all() if not past.failure)


def _explain_gaps(context: Context, past: Past) -> None:
    if past.failure:
        context.notice(*context.redact_errors([past.failure]))
    elif past.is_reading_old_commits:
        context.notice("The git log is still being read, so older commits may be missing.")


def _list_candidates(
    index: WorkIndex, within: dict[str, Work], weights: Scores, cosines: Closeness, names: list[str]
) -> list[str]:
    ids = [id for found in index.match(weights, _CANDIDATES, within).values() for id in found]
    ids += cosines.find_nearest(_CANDIDATES, within)
    if names:
        touching = {id: work for id, work in within.items() if _touches(work.changed, names)}
        ids += [
            id for found in index.match(weights, _CANDIDATES, touching).values() for id in found
        ]
        ids += sorted(touching, key=lambda id: touching[id].time)[-_CANDIDATES:]
    return ids


def _search_turns(
    context: Context, space: str, turns: list[Activity], query: str, names: list[str]
) -> list[str]:
    """Search the store's own index, which also has the oldest turns, and needs no loading."""
    by_keywords = Query(query, None, context.now, signals="keywords")
    matches = search([context.engine.indexes[space]], by_keywords, Filter(), _CANDIDATES)
    episodes = {match.id for match in matches}
    matched = [turn.id for turn in turns if not episodes.isdisjoint((turn.id, *turn.answers))]
    touching = [turn.id for turn in turns if names and _touches(turn.edited, names)]
    return matched + touching[-_CANDIDATES:]


def _score(found: PastWork, weights: dict[int, float], closeness: float, names: list[str]) -> float:
    """About 1 for work that holds all of the question's words, or says the same in others."""
    work, whole = found.work, sum(weights.values()) or 1

    def cover(text: str) -> float:
        return sum(map(weights.__getitem__, weights.keys() & term_hashes(text))) / whole

    score = 0.7 * cover(found.text) + 0.2 * cover(f"{work.title} {work.outcome}")
    score += 3.3 * max(closeness, 0)
    if names and _touches(work.changed, names):
        score += 0.5 + 0.3 / len(work.changed)
    if found.details:  # it explains
        score *= 1.1
    return score * (0.6 if work.is_routine else 1)


def _touches(paths: Iterable[str], names: list[str]) -> bool:
    """A name may be the end of a path, or an absolute path that ends in it."""
    endings = tuple(map(name_of, names))
    return any(
        f"/{path}".endswith(f"/{name.removeprefix('./')}") or name.endswith(f"/{path}")
        for path in paths
        if path.endswith(endings)
        for name in names
    )


def _is_repeat(work: Work, other: Work) -> bool:
    """A turn and its commit are both shown, since each may explain what the other does not."""
    return work.kind == other.kind == "commit" and is_same_work(work, other)

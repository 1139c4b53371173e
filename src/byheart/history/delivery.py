"""Earlier work that hooks deliver: for a prompt, and when a file with a revert is opened."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

from byheart.domain.records import derived_id
from byheart.history.evidence import SessionState, build_meaning_query, gather_evidence, has_subject
from byheart.history.lookup import load_work, trusts_commits
from byheart.history.past import Past, embed_text
from byheart.history.relevance import Choice, choose, load_weights, rate
from byheart.history.summaries import REQUEST_LENGTH, shorten, summarise_outcome
from byheart.history.works import Work
from byheart.memory.context import Context

HEADING = "Earlier work that may bear on this (`recall` with `ids` opens each):"
REVERT_HEADING = "A change to this file was reverted (`recall` with `ids` opens it):"

_LOG_SECONDS = 1.5
_LONGEST_PATH = 200
_MOST_FILES_IN_REVERT = 20
_CHANGES_SINCE_REVERT = 10


@dataclass(frozen=True, slots=True)
class WorkLine:
    id: str
    text: str
    confidence: float | None = None


def start_session(context: Context, session: str) -> None:
    """Begins to read the log. After a compaction, earlier work may be given again."""
    if past := _open_past(context):
        state = past.get_session(session)
        state.delivered.clear()
        state.suggested.clear()


def wait_for_log(context: Context) -> None:
    """Wait for the newest commits.

    A process that answers one hook and ends has read nothing beforehand.
    """
    if past := _open_past(context):
        past.wait_for_newest(_LOG_SECONDS)


def get_last_turn(context: Context, session: str) -> tuple[str, str]:
    """The session's last request in one line, and its answer. Both are empty if there is none."""
    if (past := _open_past(context, refresh=False)) is None:
        return "", ""
    state = _open_session(context, past, session)
    with past.lock:
        return "".join(state.requests[-1:]), state.last_answer


def find_for_prompt(
    context: Context, session: str, prompt: str, find_dismissed: Callable[[set[str]], set[str]]
) -> list[WorkLine]:
    """Never waits for git or for the model: it uses what is there.

    `find_dismissed` gives those among some ids that the user has marked as not relevant.
    """
    if (past := _open_past(context)) is None:
        return []
    state, model, index = _open_session(context, past, session), context.engine.model, past.index
    choice, vector = None, None
    if (is_searched := has_subject(state, prompt)) and index.has_vectors and model.loaded:
        vector = embed_text(model, build_meaning_query(state, prompt), query=True)
    with past.lock:
        if is_searched and index.history.works:
            evidence = gather_evidence(index, state, prompt, vector, context.working_tree)
            choice = choose(
                evidence, rate(evidence, load_weights()), state.delivered, state.suggested
            )
            state.delivered += [piece.work for piece in choice.pieces]
            state.suggested.update(choice.files)
        state.note_prompt(index.history, prompt)
    if not (choice and (choice.files or choice.pieces)):
        return []
    ids = {work.id for work in (*choice.files.values(), *(piece.work for piece in choice.pieces))}
    return _word_choice(context, past, choice, ids - find_dismissed(ids))


def _word_choice(context: Context, past: Past, choice: Choice, ids: set[str]) -> list[WorkLine]:
    """With only the work among `ids` that has not been erased from the store."""
    current = load_work(context, past, ids)
    files = {path: work.id for path, work in choice.files.items() if work.id in current}
    lines, shown = [], set[str]()
    for piece in choice.pieces:
        if found := current.get(piece.work.id):
            outcome = found.work.outcome or _summarise_body(context, past, found.work)
            text = format_work(found.work, piece.files, context.caller.zone, outcome, found.revert)
            lines.append(WorkLine(found.work.id, text, round(piece.relevance, 3)))
            shown.update(piece.files)
    if shown.issuperset(files):
        return lines
    text = format_likely_files(files)
    return [WorkLine(derived_id("files", text), text, round(choice.worth, 3)), *lines]


def find_reverts(context: Context, paths: Sequence[str]) -> list[WorkLine]:
    """The latest revert in each file, unless the file has changed much since."""
    if not paths or (past := _open_past(context, refresh=False)) is None:
        return []
    found: dict[str, tuple[Work, str]] = {}
    with past.lock:
        reverts = [w for w in past.index.list_reverts() if len(w.edited) <= _MOST_FILES_IN_REVERT]
        for path in paths:
            latest = {
                work.id for work in past.index.history.edits.get(path, [])[-_CHANGES_SINCE_REVERT:]
            }
            if revert := next((work for work in reverts if work.id in latest), None):
                found.setdefault(revert.id, (revert, path))
    zone = context.caller.zone
    return [
        WorkLine(id, format_work(work, [path], zone, _summarise_body(context, past, work)))
        for id, (work, path) in found.items()
    ]


def note_tool_call(
    context: Context, session: str, paths: Iterable[str], writes: bool, command: str, output: str
) -> None:
    """What a session has opened and seen tells what its next prompt is about."""
    if past := _open_past(context, refresh=False):
        state = past.get_session(session)
        with past.lock:
            for path in paths:
                state.note_file(path, is_edit=writes)
            if command:
                state.note_command(past.index.history, command, output)


def note_answer(context: Context, session: str, answer: str) -> None:
    if past := _open_past(context):
        with past.lock:
            past.get_session(session).note_answer(past.index.history, answer)


def format_work(
    work: Work, files: Sequence[str], zone: tzinfo, outcome: str, revert: Work | None = None
) -> str:
    verb = "commit" if work.kind == "commit" else "asked"
    said = f"{verb} {quote(shorten(work.title, REQUEST_LENGTH))}" if work.title else "done"
    if outcome:
        said += f" → {quote(outcome)}"
    if revert:
        said += f", REVERTED on {_format_day(revert, zone)} by {revert.id}"
    # Files come first, since a name in the quotation is less likely to be the one needed.
    opening = f"{_format_day(work, zone)} {format_files(files, work.edited)}".rstrip()
    return f"- {opening}: {said} [{work.id}]"


def format_likely_files(sources: Mapping[str, str]) -> str:
    """`sources` has the id of a turn or commit for each path."""
    groups = (
        f"{format_files([path for path in sources if sources[path] == id], ())} [{id}]"
        for id in dict.fromkeys(sources.values())
    )
    return f"- Files that may be needed: {'; '.join(groups)}"


def format_files(shown: Sequence[str], edited: Iterable[str]) -> str:
    """A path is a stranger's text too, so one that could pass for a sentence is quoted."""
    paths = (path[-_LONGEST_PATH:] for path in shown)
    names = ", ".join(path if path.split() == [path] else quote(path) for path in paths)
    more = len(set(edited) - set(shown))
    return f"{names} +{more}" if more else names


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _format_day(work: Work, zone: tzinfo) -> str:
    return datetime.fromtimestamp(work.time, zone).date().isoformat()


def _open_past(context: Context, *, refresh: bool = True) -> Past | None:
    if not context.engine.settings.earlier_work:
        return None
    return context.services.pasts.open(context, refresh=refresh)


def _open_session(context: Context, past: Past, session: str) -> SessionState:
    """A process that has not seen the session's earlier prompts takes them from its turns."""
    state = past.get_session(session)
    with past.lock:
        turns = [] if state.requests else past.index.history.list_turns(session)[::-1]
    if turns:
        last = load_work(context, past, [turns[-1].id]).get(turns[-1].id)
        with past.lock:
            state.restore(past.index.history, turns, last.details if last else "")
    return state


def _summarise_body(context: Context, past: Past, work: Work) -> str:
    commit = past.commits.get(work.id)
    if not (commit and commit.body and trusts_commits(context)):
        return ""
    lines = (line for line in commit.body.splitlines() if not line.startswith("This reverts"))
    return summarise_outcome(" ".join(lines))

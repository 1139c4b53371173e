"""Systems that keep an SQLite file. Two of them also have a JSON export."""

from datetime import UTC
from functools import partial
from pathlib import Path
from typing import get_args

from byheart.exchange.importing import work
from byheart.exchange.importing.documents import documents
from byheart.exchange.importing.fields import Note, json_object, listed, texts_of
from byheart.exchange.importing.pipeline import Run
from byheart.exchange.importing.reading import Row, is_database
from byheart.projects.aimem import AimemChunk, AimemFile, AimemSession
from byheart.projects.session import Session, SessionType
from byheart.sessions.legacy import chunk_fields

_DELETED = "deleted records"
_SIMILARITY_ONLY = ("related", "has_entity", "shares_entity", None)
_SUMMARY_PARTS = ("investigated", "learned", "completed", "next_steps", "notes")


def mcp_memory_service(run: Run, path: Path) -> None:
    def take(row: Row) -> None:
        if row.get("deleted_at"):
            run.left_out[_DELETED] += 1
        elif row.get("memory_type") in ("association", "compressed_cluster"):
            run.left_out["generated associations and summaries"] += 1
        else:
            run.add_row(row, key := row.get("content_hash"))
            if row.get("superseded_by"):
                run.relate(row["superseded_by"], key, replaces=True)

    def relate(row: Row) -> None:
        if row.get("relationship_type") not in _SIMILARITY_ONLY:
            run.relate(row["source_hash"], row["target_hash"])

    if not is_database(path):
        run.each(documents(run, path), take)
        return
    with run.database(path, "memory_embeddings") as rows:
        run.each(rows("memories"), take)
        run.each(rows("memory_graph"), relate)


def mem0(run: Run, path: Path) -> None:
    def take(row: Row) -> None:
        whose = [
            f"{name}:{row[f'{name}_id']}" for name in ("user", "agent") if row.get(f"{name}_id")
        ]
        tags = listed(row.get("categories")) + listed(json_object(row.get("metadata")).get("tags"))
        run.add_row({**row, "tags": tags + whose}, row.get("id"))

    def take_last_change(row: Row) -> None:
        if row["is_deleted"] or row["event"] == "DELETE":
            run.left_out[_DELETED] += 1
        else:
            take({**row, "id": row["memory_id"], "memory": row["new_memory"]})

    if not is_database(path):
        run.each(documents(run, path), take)
        return
    with run.database(path, "history") as rows:
        last = "WHERE rowid IN (SELECT max(rowid) FROM history GROUP BY memory_id)"
        run.each(rows("history", last), take_last_change)


def claude_mem(run: Run, path: Path) -> None:
    def take(kind: str, row: Row, parts: list[object], **more: object) -> None:
        content = "\n".join(str(part) for part in parts if part) or more["title"]
        project = row.get("merged_into_project") or row.get("project")
        if isinstance(project, str):  # a worktree's notes are filed under `repository/worktree`
            project = project.partition("/")[0] or project
        when = row.get("created_at_epoch") or row.get("created_at")
        given = {"content": content, "project": project, "created_at": when, **more}
        run.add_row(given, f"{kind} {row['id']} {when}")

    def observation(row: Row) -> None:
        if row.get("type") == "sensitive":
            run.left_out["observations marked sensitive"] += 1
            return
        parts: list[object] = [row.get("subtitle"), row.get("narrative") or row.get("text")]
        parts += [f"- {fact}" for fact in texts_of(row.get("facts"))]
        if files := texts_of(row.get("files_modified")):
            parts.append(f"Files changed: {', '.join(files)}")
        more = {"title": row.get("title"), "type": row.get("type"), "tags": row.get("concepts")}
        take("observation", row, parts, **more)

    def summary(row: Row) -> None:
        named = ((name.replace("_", " ").capitalize(), row.get(name)) for name in _SUMMARY_PARTS)
        parts: list[object] = [f"{label}: {text}" for label, text in named if text]
        take(
            "summary", row, parts, title=row.get("request"), type="Context", tags="session-summary"
        )

    with run.database(path, "observations") as rows:
        run.each(rows("observations"), observation)
        run.each(rows("session_summaries"), summary)


def aimem(run: Run, path: Path) -> None:
    file = AimemFile(path)
    projects = {one.id: one.canonical_path or one.name for one in file.projects()}
    homes: dict[str, str | None] = {}

    def take_session(old: AimemSession) -> None:
        homes[old.id] = projects.get(old.project_id) or old.working_dir
        work.add_session(run, homes[old.id], _session(run, old))

    def take(numbered: tuple[int, AimemChunk]) -> None:
        number, chunk = numbered
        run.where = (str(path), number, "chunk")
        if (id := chunk.session_id or "aimem") not in homes:
            take_session(AimemSession(id=id, created_at=chunk.created_at))
        run.add(Note(chunk.content, {**chunk_fields(chunk), "session": id}, homes[id]))

    run.each(file.sessions(), take_session)
    run.each(enumerate(file.chunks(), 1), take)
    run.each(file.problems, partial(run.skip, where=(str(path), 0, "row")))


def _session(run: Run, old: AimemSession) -> Session:
    created = old.created_at or run.now.astimezone(UTC)
    fields = {"id": old.id, "name": old.name or old.id, "parent": old.parent_session_id}
    kind = old.type if old.type in get_args(SessionType) else "main"
    times = {"created_at": created, "last_active": old.last_active or created}
    return Session.model_validate({**fields, **times, "type": kind})

"""Systems whose memory comes as JSON, and anybody's JSON Lines."""

import re
from pathlib import Path

from byheart.errors import InvalidInput
from byheart.exchange.importing.documents import documents, members
from byheart.exchange.importing.fields import Note, json_object, note_from, text_of, texts_of
from byheart.exchange.importing.pipeline import Run
from byheart.exchange.importing.reading import Row


def jsonl(run: Run, path: Path) -> None:
    """Ids are not used: the `1` of one file is not that of another."""
    for row in documents(run, path):
        if "byheart_export" in row:
            raise InvalidInput(f"{path} is a byheart export. Run `byheart import byheart` on it.")
        run.each([row], run.add_row)


def shodh(run: Run, path: Path) -> None:
    if path.is_dir():
        raise InvalidInput(
            "Only shodh-memory can read its own store. Save the answer of its "
            "`POST /api/export/mif` to a file, and import that."
        )
    extras = members(run, path, "vendor_extensions.shodh-memory.memory_metadata")
    weights = {id: one.get("importance") for id, one in extras if isinstance(one, dict)}

    def take(row: Row) -> None:
        id = _unprefixed(row.get("id"))
        if json_object(row.get("metadata")).get("forgotten") in (True, "true"):
            run.left_out["deleted records"] += 1
            return
        note = note_from({"importance": weights.get(id), **row}, run.now)
        is_captured = "auto-context" in note.fields.get("tags", ())
        if is_captured or note.fields.get("type") == "Conversation":
            note.fields["form"] = "episode"
        run.add(note, id)
        for other in texts_of(row.get("related_memory_ids")) + texts_of(row.get("parent_id")):
            run.relate(id, _unprefixed(other))

    run.each(documents(run, path), take)


def tapedeck(run: Run, path: Path) -> None:
    def take(row: Row) -> None:
        plain = {name.lower().replace("_", ""): value for name, value in row.items()}
        id = plain.get("id")
        id = text_of(id.get("$oid") if isinstance(id, dict) else id, "id")
        note = note_from(row, run.now)
        if "created_at" not in note.fields and re.fullmatch(r"[0-9a-f]{24}", id):
            note = note_from({**row, "created_at": int(id[:8], 16)}, run.now)
        session = text_of(plain.get("sessionid"), "sessionId") or None
        note.fields |= {"form": "tape", "session": session}
        run.add(note, id)

    run.each(documents(run, path), take)


def server_memory(run: Run, path: Path) -> None:
    """A note for each observation and relation, which is linked to its two entities."""
    firsts: dict[str, str] = {}
    relations: list[tuple[str, str]] = []

    def add(content: str, *tags: str) -> None:
        run.add(Note(content, {"tags": tags}))

    def take(row: Row) -> None:
        def field(name: str) -> str:
            if text := text_of(row.get(name), name):
                return text
            raise InvalidInput(f"{name}: is missing.")

        if (shape := field("type").strip().lower()) == "entity":
            name, kind = field("name"), text_of(row.get("entityType"), "entityType")
            facts = [f"{name}: {fact}" for fact in texts_of(row.get("observations")) or [kind]]
            firsts[name] = facts[0]
            run.each(facts, lambda fact: add(fact, name, kind))
        elif shape == "relation":
            one, other = field("from"), field("to")
            add(sentence := f"{one} {field('relationType').replace('_', ' ')} {other}", one, other)
            relations.extend([(sentence, one), (sentence, other)])
        else:
            raise InvalidInput("type: is neither `entity` nor `relation`.")

    run.each(documents(run, path), take)
    for sentence, name in relations:
        if name in firsts:
            run.relate(sentence, firsts[name])


def _unprefixed(id: object) -> str:
    return text_of(id, "id").removeprefix("mem_")

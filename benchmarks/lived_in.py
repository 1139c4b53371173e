"""A store of any size that looks used: tags, types, dates, sessions, uses, links and deliveries.

For every twenty notes it also has a turn, and a commit in the checkout HOME/shop.

python benchmarks/lived_in.py DATA/til-filler HOME --size 100000
"""

import argparse
import random
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from filling import fill
from quality_sets import Document, read_lines

import byheart
from byheart.domain.records import Record, attached_id
from byheart.history.turns import Activity, save_activities
from byheart.hooks.journal import KEPT_DELIVERIES, Wording
from byheart.memory.context import Context
from byheart.memory.usage import Links, Usage
from byheart.search import Filter
from byheart.sessions import lifecycle

PROJECT = "shop"
CHARACTERS = 400
EMBEDDED = 600
DAYS = 500
SESSIONS = 200
NOTES_A_TURN, TURNS_A_CHAT, ITEMS_AN_ANSWER, FILES = 20, 10, 5, 800
USED_SHARE, LINKED_SHARE, SUPERSEDED = 0.1, 0.02, 100
TYPES = {"Learning": 8, "Decision": 5, "Error": 4, "Pattern": 3, "Context": 2, "Observation": 6}


class Change(NamedTuple):
    message: str
    when: datetime
    files: list[str]


def opened(home: Path) -> byheart.Client:
    return byheart.open(home=home, store=home / "memory.db", project=home / PROJECT)


def build(home: Path, data: Path, size: int) -> None:
    chance, now = random.Random(0), datetime.now(UTC)
    documents = list(read_lines(data / "corpus.jsonl", Document))
    documents = chance.sample(documents, min(EMBEDDED, len(documents)))

    def fields(number: int) -> dict[str, Any]:
        topic = documents[number % len(documents)].id.split("/")[-2]
        created = now - timedelta(days=DAYS * chance.random() ** 1.5)
        return {
            "tags": (topic, f"area-{int(2000 * chance.random() ** 4)}"),
            "type": chance.choices(list(TYPES), list(TYPES.values()))[0],
            "created_at": created,
            "session": f"work-{chance.randrange(SESSIONS)}" if chance.random() < 0.2 else None,
            "pinned": number < 10,
            "archived_at": created if chance.random() < 0.03 else None,
        }

    texts = [document.text[:CHARACTERS] for document in documents]
    turns = size // NOTES_A_TURN
    times = [now - timedelta(days=DAYS * (1 - number / turns) ** 2) for number in range(turns)]
    changes = [
        Change(f"Change {number}: {chance.choice(texts)}", when, _choose_files(chance))
        for number, when in enumerate(times)
    ]
    write_log(home / PROJECT, changes)
    with opened(home) as memory:
        fill(memory, texts, size, embedded=len(texts), fields=fields)
        context = Context(memory._app.services, memory._caller)
        for number in range(SESSIONS):
            lifecycle.start(context, f"work-{number}")
            memory.call("track", action="create", title=texts[number].splitlines()[0][:80])
        for number in range(20):
            memory.call("task", action="batch_create", feature_id=f"f{number}", tasks=list("abcde"))
        space = context.require_project().id
        ids = [id for id, _ in context.engine.indexes[space].select(Filter(none_of=("archived",)))]
        _use(context, space, ids, chance)
        for new, old in zip(ids[: min(SUPERSEDED, size // 20)], reversed(ids), strict=False):
            memory.call("supersede", ids=[old], by=new)
        activities = _converse(memory, context, texts, times, chance)
        _deliver(context, space, ids, activities, chance)


def _choose_files(chance: random.Random) -> list[str]:
    return [f"src/part{n % 40}/file{n}.py" for n in chance.sample(range(FILES), 4)]


def write_log(folder: Path, changes: list[Change]) -> None:
    """Makes a checkout with these commits, over stand-in contents."""

    def data(text: str) -> str:
        return f"data {len(text.encode())}\n{text}\n"

    stream = "".join(
        f"commit refs/heads/main\ncommitter A <a@example.com> {int(when.timestamp())} +0000\n"
        + data(message)
        + "".join(f"M 644 inline {path}\n{data(str(number))}" for path in files)
        for number, (message, when, files) in enumerate(changes)
    )
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], input=stream.encode(), cwd=folder, check=True)
    subprocess.run(["git", "reset", "-q", "--hard"], cwd=folder, check=True)


def _converse(
    memory: byheart.Client,
    context: Context,
    texts: list[str],
    times: list[datetime],
    chance: random.Random,
) -> list[Activity]:
    def chat_of(turn: int) -> str:
        return f"chat-{turn // TURNS_A_CHAT}"

    def fields(number: int) -> dict[str, Any]:
        turn = number // 2
        return {"form": "episode", "session": chat_of(turn), "created_at": times[turn]}

    ids = fill(memory, texts, 2 * len(times), embedded=len(texts), fields=fields)
    activities = [
        Activity(
            id=ids[2 * turn],
            answers=(ids[2 * turn + 1],),
            is_answered=True,
            session=chat_of(turn),
            client=("claude-code", "codex")[turn // TURNS_A_CHAT % 2],
            branch=f"feature-{turn // 100}",
            started_at=when,
            active_at=when + timedelta(minutes=5),
            edited=tuple(_choose_files(chance)),
        )
        for turn, when in enumerate(times)
    ]
    save_activities(context, lambda _: activities)
    return activities


def _use(context: Context, space: str, ids: list[str], chance: random.Random) -> None:
    def lately() -> datetime:
        return context.now.astimezone(UTC) - timedelta(days=60 * chance.random())

    bodies: dict[tuple[str, str], Usage | Links] = {
        ("usage", id): Usage(uses=chance.randint(1, 6), used_at=lately())
        for id in chance.sample(ids, int(USED_SHARE * len(ids)))
    }
    linked = chance.sample(ids, int(LINKED_SHARE * len(ids)))
    for one, other in zip(linked[::2], linked[1::2], strict=False):
        when = lately()
        bodies["links", one] = Links().joined(other, when, used=True)
        bodies["links", other] = Links().joined(one, when, used=True)
    context.engine.store.write(
        [Record.create(attached_id(*key), key[0], space, "me", one) for key, one in bodies.items()]
    )


def _deliver(
    context: Context, space: str, ids: list[str], turns: list[Activity], chance: random.Random
) -> None:
    when = context.now
    context.engine.clock = lambda: when
    for turn in turns[-KEPT_DELIVERIES // ITEMS_AN_ANSWER :]:
        when = turn.started_at
        with context.services.journal.record_for(turn.session, turn.client) as page:
            reason = chance.choice(["briefing", "briefing", "prompt", "command"])
            notes = context.load(chance.sample(ids, ITEMS_AN_ANSWER))
            lines = {id: f"- {id} {note.memory.text}" for id, note in notes.items()}
            for id, line in lines.items():
                confidence = chance.random() if reason == "prompt" else None
                page.record(space, id, "", reason, confidence, Wording(line, [space, id]))
            page.record_answer(
                space, text := "\n".join(lines.values()), len(text) // 3, stopped=False
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("home", type=Path)
    parser.add_argument("--size", type=int, default=100_000)
    given = parser.parse_args()
    build(given.home.resolve(), given.data, given.size)

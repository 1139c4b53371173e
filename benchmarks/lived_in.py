"""A store of any size that looks used: tags, types, dates, sessions, uses, links and deliveries.

python benchmarks/lived_in.py DATA/til-filler HOME --size 100000
"""

import argparse
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from filling import fill
from quality_sets import Document, read_lines

import byheart
from byheart.domain.records import Record, attached_id
from byheart.memory.context import Context
from byheart.memory.usage import Links, Usage
from byheart.search import Filter
from byheart.sessions import lifecycle

PROJECT = "shop"
CHARACTERS = 400
EMBEDDED = 600
DAYS = 500
SESSIONS = 200
USED_SHARE, LINKED_SHARE, SUPERSEDED = 0.1, 0.02, 100
TYPES = {"Learning": 8, "Decision": 5, "Error": 4, "Pattern": 3, "Context": 2, "Observation": 6}


def opened(home: Path) -> byheart.Client:
    return byheart.open(home=home, store=home / "memory.db", project=PROJECT)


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

    with opened(home) as memory:
        texts = [document.text[:CHARACTERS] for document in documents]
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
        _deliver(context, space, ids, chance)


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


def _deliver(context: Context, space: str, ids: list[str], chance: random.Random) -> None:
    start = when = context.now
    context.engine.clock = lambda: when
    journal = context.services.journal
    for number, days in enumerate(sorted(60 * chance.random() for _ in ids[:2000])[::-1]):
        when = start - timedelta(days=days)
        with journal.record_for(
            f"chat-{number // 5}", chance.choice(["claude-code", "codex"])
        ) as page:
            reason = chance.choice(["briefing", "briefing", "prompt", "command"])
            for id in chance.sample(ids, 5):
                page.record(space, id, "", reason, chance.random() if reason == "prompt" else None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("home", type=Path)
    parser.add_argument("--size", type=int, default=100_000)
    given = parser.parse_args()
    build(given.home.resolve(), given.data, given.size)

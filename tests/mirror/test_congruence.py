"""One seeded walk through the operations gives the same answers on every store as on SQLite."""

import json
import random
import re
from contextlib import closing

import pytest
from support.databases import DATABASES
from support.front_doors import Clock
from support.inside import context_of, engine_of
from support.machines import repository

import byheart
from byheart.errors import ByheartError

STORES = [*DATABASES, "http"]
SEED = 1
STEPS = 160
WORDS = ["invoice", "rounding", "cache", "deploy", "retry", "queue", "schema", "index", "token"]
WORDS += ["webhook", "ledger", "refund", "timeout", "locale", "größe", "数据库", "sync", "worker"]
TAGS = ["billing", "infra", "critical", "Größe"]
_ID = re.compile(r"\bm_[0-9a-z]{12}\b")


class Walk:
    """Each `step_` method picks its arguments from the seed and from earlier answers."""

    def __init__(self, root, store):
        self.root, self.store, self.chance = root, store, random.Random(SEED)
        self.folder, self.clock = repository(root / "shop"), Clock()
        self.ids, self.texts, self.answers = {}, [], []
        self.homes = 0
        self.open()

    def open(self):
        self.homes += 1
        home = self.root / f"home-{self.homes}"
        self.memory = byheart.open(
            self.store, self.folder, home=home, owner="ada", clock=self.clock
        )

    def close(self):
        self.memory.close()

    def run(self):
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        steps += [self.step_remember] * 4 + [self.step_recall] * 3 + [self.step_track] * 2
        for number in range(1, STEPS + 1):
            self.clock.advance(minutes=self.chance.randint(1, 600))
            self.chance.choice(steps)()
            if number % (STEPS // 2) == 0:
                self.move_house()
        return self.answers

    def move_house(self):
        """A new home has no mirror and no index, so all that follows comes from the store."""
        self.close()
        self.open()
        self.ask("recall", since="2000-01-01", top_k=100)
        self.ask("track", action="list")
        self.ask("status")

    def ask(self, operation, **arguments):
        try:
            answer = self.memory.call(operation, **arguments).model_dump(mode="json")
            answer.pop("copies", None)  # each store names its own places
            answer["notices"] = [one for one in answer["notices"] if "may remain" not in one]
        except ByheartError as error:
            answer = {"error": type(error).__name__, "text": str(error)}
        engine = engine_of(self.memory)
        engine.embed_queue.drain(context_of(self.memory).every_space())
        text = json.dumps([operation, answer], ensure_ascii=False)
        text = _ID.sub(lambda id: self.ids.setdefault(id[0], f"note-{len(self.ids)}"), text)
        self.answers.append(json.loads(text, parse_float=lambda number: round(float(number), 3)))

    def words(self, least=3, most=9):
        return " ".join(self.chance.choices(WORDS, k=self.chance.randint(least, most)))

    def note(self):
        return self.chance.choice(list(self.ids) or ["m_000000000000"])

    def tags(self):
        return self.chance.sample(TAGS, self.chance.randint(0, 2))

    def step_remember(self):
        self.texts.append(self.words())
        scope = self.chance.choice(["project", "project", "user"])
        self.ask("remember", content=self.texts[-1], tags=self.tags(), scope=scope)

    def step_repeat(self):
        self.ask("remember", content=self.chance.choice(self.texts or ["first"]), tags=self.tags())

    def step_remember_many(self):
        self.ask("remember_many", items=[{"content": self.words(3, 300)} for _ in range(3)])

    def step_supersede(self):
        self.ask("remember", content=self.words(), supersedes=[self.note()])

    def step_edit(self):
        self.ask("edit", id=self.note(), content=self.words(), tags=self.tags())

    def step_change(self):
        self.ask(
            self.chance.choice(["pin", "undo", "archive", "restore", "history"]), id=self.note()
        )

    def step_recall(self):
        narrowed = self.chance.choice([{}, {}, {"tags": self.tags()}, {"scope": "user"}])
        self.ask("recall", query=self.words(1, 4), **narrowed)

    def step_forget(self):
        self.ask("forget", id=self.note())

    def step_track(self):
        action = self.chance.choice(["create", "create", "update", "archive", "delete", "list"])
        chosen = {"issue_id": self.chance.randint(1, 5), "content": self.words()}
        given = {"create": {"title": self.words(1, 2)}, "list": {}}.get(action, chosen)
        self.ask("track", action=action, **given)

    def step_task(self):
        given = {
            "batch_create": {"tasks": [self.words(1, 2), self.words(1, 2)]},
            "update": {"task_id": self.chance.randint(1, 4), "status": "completed"},
            "delete": {"task_id": self.chance.randint(1, 4)},
            "list": {},
        }
        action = self.chance.choice(["batch_create", *given])
        self.ask("task", action=action, feature_id="checkout", **given[action])

    def step_status(self):
        self.ask("status", **self.chance.choice([{}, {"state": {"current_task": self.words()}}]))


@pytest.mark.parametrize("kind", STORES)
def test_a_store_answers_as_sqlite_does(kind, new_store, tmp_path, request):
    answers = {}
    for name in ("sqlite", kind):
        store = request.getfixturevalue("served")("ada") if name == "http" else new_store(name)
        with closing(Walk(tmp_path / name, store)) as walk:
            answers[name] = walk.run()
    for step, (expected, given) in enumerate(zip(*answers.values(), strict=True)):
        assert given == expected, f"step {step}"
    succeeded = [(name, answer) for name, answer in answers[kind] if "error" not in answer]
    assert {"edit", "forget", "track", "task", "status"} <= dict(succeeded).keys()
    assert sum(bool(answer["memories"]) for name, answer in succeeded if name == "recall") > 15

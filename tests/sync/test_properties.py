"""Histories over every kind of record, made through the front door."""

import json
import tempfile
from pathlib import Path

from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from support.front_doors import eventually
from support.hooks import Conversation
from support.machines import machines_in, seeded_revisions, settle

from byheart.daemon.host import Host
from byheart.domain.kinds import KINDS

ACTIONS = (
    *("note", "user_note", "episode", "issue", "tasks", "session", "status", "use", "rename"),
    *("edit", "tag", "pin", "archive", "edit_issue", "finish_task", "forget", "delete_issue"),
)
EVERY_KIND = [(0, name, 0) for name in ("note", "note", "note", *ACTIONS, "issue", "turn")]

odd_text = st.text(st.characters(codec="utf-8"), max_size=12)


def histories(*actions):
    step = st.tuples(st.integers(0, 2), st.sampled_from(actions), st.integers(0, 1))
    return st.lists(step, min_size=12, max_size=30)


class Story:
    """Each edit writes a word of its own, so that its fate can be followed."""

    def __init__(self, flavour=""):
        self.flavour = flavour
        self.words = {}
        """What must survive, with the id or root of what it was written to."""
        self.erased = set()
        self.count = 0

    def play(self, machine, action, pick):
        self.count += 1
        word = f"word{self.count}x"
        machine.clock.advance(minutes=1)
        if subject := getattr(self, action)(machine, word, pick):
            self.words[word] = subject

    def note(self, machine, word, _, **more):
        return machine.remember(f"common {word} {self.flavour}.", tags=["a"], **more)

    def user_note(self, machine, word, pick):
        return self.note(machine, word, pick, scope="user")

    def episode(self, machine, word, _):
        machine.save(f"turn {word}", form="episode", source=word)

    def turn(self, machine, word, _):
        Conversation(Host(machine.app), word, cwd=machine.folder).prompt(f"Add {word} to the cart")

        def is_written():
            records = machine.records(episodes=True).values()
            return any(kind == "turn" and not erased for kind, _, _, erased, _ in records)

        eventually(is_written)

    def issue(self, machine, word, _):
        machine.call("track", action="create", title=word)
        return self._root(machine, "issue", word)

    def tasks(self, machine, word, _):
        plan = [{"title": word, "children": [{"title": f"{word} child"}]}]
        machine.call("task", action="batch_create", feature_id="login", tasks=plan)
        return self._root(machine, "task", word)

    def session(self, machine, word, _):
        main = machine.call("get_or_create_project_session").session_id
        machine.call("create_feature_session", parent_session_id=main, feature_name=word)
        return word

    def status(self, machine, word, _):
        machine.call("status", state={"current_task": word})

    def use(self, machine, *_):
        machine.use_together([self._pick(machine, "memory", pick) or "" for pick in range(3)])

    def rename(self, machine, word, _):
        if machine.engine.projects.all():
            machine.call("rename_project", name=word)

    def edit(self, machine, word, pick):
        if id := self._pick(machine, "memory", pick):
            machine.call("edit", id=id, content=f"common {word}")
        return id

    def tag(self, machine, word, pick):
        if id := self._pick(machine, "memory", pick):
            machine.call("edit", id=id, tags=[*machine.records()[id][4]["tags"], word])
        return id

    def pin(self, machine, _, pick):
        if id := self._pick(machine, "memory", pick):
            machine.call("pin", id=id, pinned=not machine.records()[id][4].get("pinned"))

    def archive(self, machine, _, pick):
        if id := self._pick(machine, "memory", pick):
            machine.call("archive", ids=[id])

    def forget(self, machine, _, pick):
        if id := self._pick(machine, "memory", pick):
            machine.memory.forget(id)
            self.erased.add(id)

    def edit_issue(self, machine, word, pick):
        if id := self._pick(machine, "issue", pick):
            body = machine.records()[id][4]
            content = f"{body.get('content', '')} {word}"
            machine.call("track", action="update", issue_id=body["number"], content=content)
            return self._root(machine, "issue", body["title"])
        return None

    def delete_issue(self, machine, _, pick):
        if id := self._pick(machine, "issue", pick):
            body = machine.records()[id][4]
            self.erased.add(self._root(machine, "issue", body["title"]))
            machine.call("track", action="delete", issue_id=body["number"])

    def finish_task(self, machine, _, pick):
        if id := self._pick(machine, "task", pick):
            number = machine.records()[id][4]["number"]
            machine.call("task", action="update", task_id=number, status="completed")

    def sync(self, machine, *_):
        assert not machine.sync().skipped

    def _pick(self, machine, kind, pick):
        living = [
            (body["created_at"], body.get("title") or "", id)
            for id, (own, _, _, erased, body) in machine.records().items()
            if own == kind and not erased
        ]
        return sorted(living)[pick % len(living)][2] if living else None

    def _root(self, machine, kind, title):
        records = machine.records().items()
        [id] = [id for id, one in records if one[0] == kind and one[4].get("title") == title]
        return machine.engine.store.get([id])[id].ancestry.root


@settings(max_examples=10, phases=(Phase.explicit, Phase.generate))
@given(histories(*ACTIONS), odd_text, st.integers(0, 99))
@example(EVERY_KIND, '\u2028"\\\r\n\x85\0🚀', 0)
def test_an_export_of_an_imported_export_is_the_same(history, flavour, seed):
    with tempfile.TemporaryDirectory() as root, machines_in(Path(root)) as start:
        one, other, story = start("one"), start("other"), Story(flavour)
        with seeded_revisions(seed):
            for _, action, pick in history:
                story.play(one, action, pick)
        first, second = Path(root, "first.jsonl"), Path(root, "second.jsonl")
        counts = one.call("export", path=first, everything=True).counts
        assert not other.call("import_from", source="byheart", path=first).skipped
        other.call("export", path=second, everything=True)
        assert second.read_bytes() == first.read_bytes()
        assert other.records(episodes=True) == one.records(episodes=True)
        if history == EVERY_KIND:
            assert set(counts) == {name for name, kind in KINDS.items() if kind.syncs}


@settings(max_examples=12, phases=(Phase.explicit, Phase.generate))
@given(histories(*ACTIONS, *["sync"] * 6, *["edit", "issue", "edit_issue"] * 2), st.integers(0, 99))
@example([(machine, action, 0) for action in ACTIONS for machine in range(3)], 0)
def test_three_machines_that_edit_erase_and_sync_in_any_order_end_alike(history, seed):
    with tempfile.TemporaryDirectory() as root, machines_in(Path(root)) as start:
        machines, story = [start("a"), start("b", slow_days=400), start("c")], Story()
        with seeded_revisions(seed):
            for action in ("note", "note", "issue", "tasks", "sync"):
                story.play(machines[0], action, 0)
            machines[1].sync()
            for machine, action, pick in history:
                story.play(machines[machine], action, pick)
            settle(*machines)
        records = machines[0].records()
        assert machines[1].records() == records == machines[2].records()
        everything = json.dumps(records)
        files = "".join(file.read_text("utf-8") for file in machines[0].shared.iterdir())
        for word, subject in story.words.items():
            assert (word in everything) == (word in files) == (subject not in story.erased), word
        for kind in ("issue", "task"):
            items = [one[4] for one in records.values() if one[0] == kind and not one[3]]
            titles = {item["number"]: item["title"] for item in items}
            assert len(titles) == len(set(titles.values())) == len(items)
            for child in (item for item in items if "parent" in item):
                assert child["title"] == f"{titles[child['parent']]} child"

"""Whatever is done on two or three machines, in any order, nothing is lost and nothing leaks.

After each step, and once the machines are in sync:

- every note that nobody erased is still there, and current or reachable from what replaced it;
- erased text is in no file of a store that has heard of the erasure;
- nothing private or confined is anywhere else.
"""

import os
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from unittest.mock import patch

import hypothesis
import pytest
from click.testing import CliRunner
from hypothesis import strategies as st
from support.fleet import Database, Fact, Machine, Note, Place, unique_words
from support.front_doors import cli
from support.hooks import Conversation
from support.machines import seeded_revisions

from byheart.cli import commands
from byheart.memory.history import superseded_among

SEQUENCES = int(os.environ.get("FLEET_SEQUENCES", "40"))
SEED = int(os.environ.get("FLEET_SEED", "0"))
PER_SEED = 10
"""After this many, Hypothesis mostly varies a sequence that it has tried, which finds less."""

LAYOUTS = {"sync": (), "database": "abc", "mixed": "bc"}
"""Which machines are on the database. Ada has a and b. Her teammate's c needs the database."""
OWNERS = {"a": "ada", "b": "ada", "c": "ben"}
POLICIES = ("confined", "confined", "no-capture", "on", "on", "off")

OPENING = [*(("remember", name) for name in "abc"), *(("sync", name) for name in "bab")]
KNOWN = {
    "a merge is erased whose replacement stays on one machine": (
        "mixed",
        [
            ("supersede", "b", 0),
            ("merge", "b", 0, 3),
            ("merge", "a", 3, 3),
            ("switch_outage",),
            ("supersede", "b", 0),
            ("set_policy", "b", "code", "off"),
            ("forget", "a", 0),
        ],
    ),
    "a merge that a captured rule replaced is erased": (
        "mixed",
        [
            ("delete_project", "c", "shop"),
            ("merge", "a", 0, 5),
            ("remember", "a", "shop"),
            ("merge", "a", 2, 2),
            ("capture", "a", "shop"),
            ("supersede_by_saved", "a", 4, 4),
        ],
    ),
    "a restriction replaces the `on` from before a rename": (
        "mixed",
        [
            ("set_policy", "a", "shop", "on"),
            ("set_policy", "a", "code", "confined"),
            ("rename_folder", "a", "code"),
            ("set_policy", "a", "shop", "no-capture"),
        ],
    ),
    "one part of a merge is forgotten": (
        "sync",
        [("merge", "b", 1, 4), ("sync", "b"), ("forget", "b", 5)],
    ),
    "a project is deleted while another machine writes": (
        "sync",
        [("supersede", "a", 0), ("delete_project", "b", "shop")],
    ),
    "a teammate merges what is forgotten in an outage": (
        "database",
        [("merge", "c", 2, 2), ("switch_outage",), ("merge", "b", 2, 2), ("forget", "c", 4)],
    ),
    "a second restriction is added": (
        "database",
        [("set_policy", "a", "code", "confined"), ("set_policy", "a", "code", "no-capture")],
    ),
    "a confined project is deleted and begun again elsewhere": (
        "sync",
        [
            ("delete_project", "b", "shop"),
            ("remember", "a", "shop"),
            ("remember", "b", "shop"),
            ("set_policy", "a", "shop", "off"),
        ],
    ),
    "a confined note is forgotten, and reaches the database through an export": (
        "database",
        [
            ("set_policy", "a", "shop", "confined"),
            ("remember", "a", "shop"),
            ("export", "a"),
            ("forget", "a", 0),
            ("import_export", "b"),
        ],
    ),
    "a teammate's note arrives in a project that was joined to its twin": (
        "database",
        [
            ("remember", "a", "shop"),
            ("remember", "c", "shop"),
            ("switch_outage",),
            ("delete_project", "b", "shop"),
            ("capture", "b", "shop"),
            ("sync", "a"),
            ("sync", "b"),
            ("switch_outage",),
            ("sync", "b"),
        ],
    ),
    "a note arrives in a project that was deleted and confined": (
        "mixed",
        [
            ("supersede", "a", 5),
            ("delete_project", "b", "shop"),
            ("set_policy", "b", "code", "confined"),
            ("remember", "b", "shop"),
        ],
    ),
    "a folder is renamed before and after it is confined": (
        "mixed",
        [
            ("rename_folder", "a", "code"),
            ("set_policy", "a", "code", "confined"),
            ("rename_folder", "a", "code"),
        ],
    ),
    "a project is deleted after a time in confinement": (
        "sync",
        [
            ("set_policy", "b", "code", "confined"),
            ("sync", "b"),
            ("set_policy", "b", "shop", "on"),
            ("delete_project", "b", "shop"),
        ],
    ),
    "a project that only hooks made is deleted, and a teammate begins it": (
        "database",
        [
            ("delete_project", "b", "shop"),
            ("capture", "b", "shop"),
            ("delete_project", "b", "shop"),
            ("remember", "a", "shop"),
        ],
    ),
    "a project is joined to its twin where it is confined": (
        "mixed",
        [
            ("delete_project", "a", "shop"),
            ("remember", "b", "shop"),
            ("remember", "a", "shop"),
            ("sync", "b"),
            ("set_policy", "b", "code", "confined"),
        ],
    ),
    "notes supersede each other through an erased merge": (
        "sync",
        [
            ("remember", "b", "diary"),
            ("merge", "a", 2, 1),
            ("forget", "b", 3),
            ("supersede_by_saved", "b", 0, 2),
            ("supersede_by_saved", "a", 2, 2),
        ],
    ),
    "only hooks used a teammate's project in a folder that is then confined": (
        "database",
        [
            ("delete_project", "a", "shop"),
            ("remember", "c", "shop"),
            ("capture", "b", "shop"),
            ("set_policy", "b", "code", "confined"),
        ],
    ),
    "two notes supersede each other": (
        "sync",
        [("supersede_by_saved", "a", 0, 0), ("supersede_by_saved", "b", 1, 0)],
    ),
    "two notes supersede each other in an outage": (
        "database",
        [("switch_outage",), ("supersede_by_saved", "a", 0, 0), ("supersede_by_saved", "c", 1, 0)],
    ),
}


class Fleet:
    """Each step acts through a front door, tells the model, and checks the places it reached.

    A step that picks a note counts from the newest. With none to pick, it does nothing.
    """

    def __init__(self, layout):
        self.closing = ExitStack()
        self.root = root = Path(tempfile.mkdtemp()).resolve()
        self.closing.callback(shutil.rmtree, root)
        self.words, self.notes, self.erased, self.done = unique_words(), [], set(), Counter()
        self.database = Database(root / "database")
        self.closing.callback(self.database.store.close)
        self.export_file = Place("the export", root / "export")
        self.spare = Place("the spare store", root / "spare")
        for change in (
            patch.dict(os.environ),
            seeded_revisions(0),
            patch("byheart.mirror.link.open_store", lambda url: self.database),
            # No machine learns anything between its own steps.
            patch("byheart.mirror.link.FIRST_RETRY_SECONDS", 600),
            patch("byheart.mirror.link.LAST_RETRY_SECONDS", 600),
            patch("byheart.mirror.link.IDLE_SECONDS", 600),
            patch("byheart.mirror.link.SILENCE_SECONDS", 600),
        ):
            self.closing.enter_context(change)
        self.machines, self.folder_names = {}, {}
        for name in "abc" if LAYOUTS[layout] else "ab":
            word = next(self.words)
            machine = Machine(root, name, OWNERS[name], name in LAYOUTS[layout], word)
            self.closing.callback(machine.restart)
            self.machines[name] = machine
            self.folder_names[machine.diary] = Note("name", machine.diary, machine.owner, [word])
            machine.may.add(Fact(self.folder_names[machine.diary], word, chosen=False))

    def remember(self, on, project="shop"):
        machine = self._begin(on)
        project = machine.diary if project == "diary" else project
        if "off" not in machine.possible_restrictions(project):
            word, scope = next(self.words), "project" if project else "user"
            folder = machine.paths.get(project)
            saved = machine.call("remember", folder, content=_text(word), scope=scope)
            self._add(machine, Note(saved.id, project, machine.owner, [word]))
            machine.saved_from_folder |= {project, self.notes[-1]}
            self._end(machine, "remember")

    def capture(self, on, project="shop"):
        machine = self._begin(on)
        project, word = machine.diary if project == "diary" else project, next(self.words)
        if machine.restrictions(project) != machine.possible_restrictions(project):
            return
        chat = Conversation(machine, word[2:], cwd=machine.paths[project])
        chat.prompt(f"Never deploy the {word} service on Fridays.")
        machine.restart()
        if not machine.possible_restrictions(project) & {"no-capture", "off"}:
            found = machine.call("recall", machine.paths[project], query=word, episodes=True)
            ids = {hit.form: hit.id for hit in found.memories if word in hit.content}
            note = Note(ids["note"], project, machine.owner, [word], captured=True)
            note.twin = Note(ids["episode"], project, machine.owner, [word], True, True, twin=note)
            self._add(machine, note.twin)
            self._add(machine, note)
            machine.saved_from_folder |= {project, note}
        self._end(machine, "capture")

    def edit(self, on, pick=0):
        machine = self._begin(on)
        if note := _pick(self._current(machine), pick):
            word = next(self.words)
            machine.call("edit", id=note.id, content=_text(word))
            note.words.append(word)
            machine.learn(Fact(note, word, chosen=not note.captured))
            self._choose(machine, note)
            self._end(machine, "edit")

    def merge(self, on, pick=0, other=0):
        machine = self._begin(on)
        if parts := self._pair(machine, pick, other):
            ids, where = [part.id for part in parts], self._where(machine, parts[0])
            merged = machine.call("merge", ids=ids, **where)
            note = Note(merged.id, parts[0].project, machine.owner, [], parts=parts)
            quoted = [word for one in self.notes for word in one.words if word in merged.content]
            self._add(machine, note, replacing=parts)
            machine.learn(*(Fact(note, word, chosen=True) for word in quoted))
            self._end(machine, "merge")

    def supersede(self, on, pick=0):
        machine = self._begin(on)
        if old := _pick(self._current(machine), pick):
            word, scope = next(self.words), "project" if old.project else "user"
            given = {"content": _text(word), "scope": scope, **self._where(machine, old)}
            saved = machine.call("remember", supersedes=[old.id], **given)
            self._add(machine, Note(saved.id, old.project, machine.owner, [word]), replacing=[old])
            self._end(machine, "supersede")

    def supersede_by_saved(self, on, pick=0, other=0):
        machine = self._begin(on)
        if pair := self._pair(machine, pick, other):
            old, new = pair
            machine.call("supersede", ids=[old.id], by=new.id)
            old.replaced_by.append(new)
            self._choose(machine, old, new)
            self._end(machine, "supersede by saved")

    def forget(self, on, pick=0):
        machine = self._begin(on)
        held = self._held(machine)
        if note := _pick(list(held), pick):
            assert machine.call("forget", id=note.id).deleted == 1
            self._erase(machine, [one for one in _with_parts(note) if one in held])
            self._end(machine, "forget")

    def delete_project(self, on, project="shop"):
        machine = self._begin(on)
        project = machine.diary if project == "diary" else project
        held = self._held(machine)
        spaces = {stored.space for note, stored in held.items() if note.project == project}
        if spaces and "off" not in machine.possible_restrictions(project):
            id = machine.call("delete_project", machine.paths[project]).project_id
            machine.call("delete_project", machine.paths[project], confirm=id)
            self._erase(machine, [note for note, stored in held.items() if id in stored.space])
            for other in self.machines.values():
                other.saved_from_folder.discard(project)
            self._end(machine, "delete project")

    def set_policy(self, on, folder, policy):
        machine = self._begin(on)
        folder = machine.diary if folder == "diary" else folder
        machine.restart()
        cli("policy", policy, "--folder", machine.paths[folder])
        machine.set_policy(folder, policy)
        self._end(machine, "set policy")

    def rename_folder(self, on, folder):
        machine = self._begin(on)
        old = machine.paths[machine.diary if folder == "diary" else folder]
        new = old.rename(old.with_name(f"{old.name}-2"))
        for name, path in machine.paths.items():
            if path.is_relative_to(old):
                machine.paths[name] = new / path.relative_to(old)
        machine.has_renamed = True
        self._end(machine, "rename folder")

    def sync(self, on):
        machine = self._begin(on)
        synced = machine.call("sync", folder=self.root / "sync")
        assert not synced.skipped
        for other in self.machines.values():
            machine.receive(other.outgoing)
        machine.outgoing.replace_with(machine, machine.must_send, machine.may_send)
        shutil.copy(synced.file, machine.outgoing.folder)
        self._end(machine, "sync", machine.outgoing)

    def export(self, on):
        machine = self._begin(on)
        machine.call("export", path=self.export_file.folder / "all.jsonl", everything=True)
        self.export_file.replace_with(machine)
        self._end(machine, "export", self.export_file)

    def import_export(self, on):
        machine = self._begin(on)
        for path in self.export_file.files():
            assert not machine.call("import_from", source="byheart", path=path).skipped
            machine.receive(self.export_file)
            self._end(machine, "import")

    def migrate(self, on, direction):
        """To a spare store, as to one on a portable disk, or back from it."""
        machine, spare = self._begin(on), self.spare.folder / "spare.db"
        source, target = (machine, self.spare) if direction == "out" else (self.spare, machine)
        if source.must and not (machine.on_database and self.database.is_down):
            stores = (machine.store, spare) if source is machine else (spare, machine.store)
            words = ["migrate", *map(str, stores)]
            first = CliRunner().invoke(commands, words, catch_exceptions=False)
            if first.exit_code:  # it asks for a second run, after it has erased a copied note
                assert "held text that was forgotten" in first.output, first.output
                cli(*words)
            target.receive(source)
            self._end(machine, "migrate", self.spare)

    def switch_outage(self):
        self.database.is_down = not self.database.is_down
        self.done["outage"] += self.database.is_down

    def connect(self, on):
        self._end(self._begin(on), "connect")

    def settle(self):
        self.database.is_down = False
        for name in "cababc" if "c" in self.machines else "aba":
            if name == "c":
                self.connect(name)
            else:
                self.sync(name)

    def _begin(self, name):
        machine = self.machines.get(name, self.machines["b"]).log_in()
        self._exchange_with_database(machine)
        return machine

    def _end(self, machine, step, *reached):
        self.done[step] += 1
        shared = self._exchange_with_database(machine)
        self._check_notes(machine)
        for place in (machine, *reached, *shared):
            place.check_files(self.erased)

    def _exchange_with_database(self, machine):
        database = self.database
        if not machine.on_database or database.is_down:
            return []
        machine.catch_up()
        machine.receive(
            database, lambda fact: fact.note.project or fact.note.owner == machine.owner
        )
        there = {fact.note for fact in database.must}
        database.receive(
            machine,
            lambda fact: fact.chosen and machine.must_send(fact),
            lambda fact: fact.chosen and machine.may_send(fact),
        )
        database.receive(machine, lambda fact: not fact.word and fact.note in there)
        return [database]

    def _check_notes(self, machine):
        held = self._held(machine)
        retired = superseded_among(machine.context, held.values())
        spaces = machine.context.every_space()
        for note in {fact.note for fact in machine.must if fact.word}:
            if note.is_erased_with(self.erased):
                continue
            assert note in held, f"lost: {machine.name} lacks {note}"
            assert held[note].space in spaces, f"hidden: {note} is in no project of {machine.name}"
            if note.id in retired:
                is_explained = self._is_replaced(note, held, retired, {note})
                assert is_explained, f"hidden: nothing on {machine.name} replaces {note}"

    def _is_replaced(self, note, held, retired, seen):
        """Whether its replacements lead to a current note, or to one that was forgotten.

        A merged note that goes because of one part replaces the other parts no more.
        """
        for heir in set(note.replaced_by) - seen:
            if heir in held and heir.id not in retired:
                return True
            if heir not in held and note not in heir.parts and heir.is_erased_with(self.erased):
                return True
            if self._is_replaced(heir, held, retired, seen | {heir}):
                return True
        return False

    def _held(self, machine):
        found = machine.context.load([note.id for note in self.notes])
        return {note: found[note.id] for note in self.notes if note.id in found}

    def _current(self, machine):
        held = self._held(machine)
        retired = superseded_among(machine.context, held.values())
        return [
            note
            for note in held
            if not (
                note.episode
                or note.id in retired
                or "off" in machine.possible_restrictions(note.project)
            )
        ]

    def _pair(self, machine, pick, other):
        """Two current notes of one project, whose texts differ."""
        current, held = self._current(machine), self._held(machine)

        def partners(note):
            return [
                one
                for one in current
                if held[one].space == held[note].space
                and held[one].memory.content != held[note].memory.content
            ]

        first = _pick(list(filter(partners, current)), pick)
        return first and [first, _pick(partners(first), other)]

    def _where(self, machine, note):
        return {"project": self._held(machine)[note].space} if note.project else {}

    def _add(self, machine, note, replacing=()):
        assert all(note.id != known.id for known in self.notes), f"{note} was taken for another"
        self.notes.append(note)
        machine.learn(*(Fact(note, word, chosen=not note.captured) for word in note.words))
        for old in replacing:
            old.replaced_by.append(note)
        if not note.captured:
            self._choose(machine, note, *replacing)

    def _choose(self, machine, *notes):
        """Working on a note by hand allows sharing it, and the name of its project."""
        named = {*notes, *(self.folder_names.get(note.project) for note in notes)}
        machine.may |= {fact._replace(chosen=True) for fact in machine.may if fact.note in named}

    def _erase(self, machine, notes):
        self.erased.update(notes)
        machine.learn(*(Fact(note, None, chosen=not note.captured) for note in notes))


def _text(word):
    return f"The {word} service is slow."


def _pick(notes, pick):
    return notes[-1 - pick % len(notes)] if notes else None


def _with_parts(note):
    return [
        note,
        *filter(None, [note.twin]),
        *(one for part in note.parts for one in _with_parts(part)),
    ]


def play(layout, steps):
    """Returns how many steps of each kind had something to act on."""
    fleet = Fleet(layout)
    with fleet.closing:
        for name, *arguments in [*OPENING, *steps]:
            getattr(fleet, name)(*arguments)
        fleet.settle()
    return fleet.done


def sequences():
    anyone, adas, pick = st.sampled_from("abc"), st.sampled_from("ab"), st.integers(0, 5)
    projects = ["shop", "shop", "shop", "diary"]
    project, folder = st.sampled_from(projects), st.sampled_from(["shop", "code", "diary"])
    weights_and_arguments = {
        "remember": (6, anyone, st.sampled_from([*projects, None])),
        "capture": (2, anyone, project),
        "edit": (2, anyone, pick),
        "merge": (4, anyone, pick, pick),
        "supersede": (2, anyone, pick),
        "supersede_by_saved": (2, anyone, pick, pick),
        "forget": (4, anyone, pick),
        "delete_project": (1, anyone, project),
        "set_policy": (3, anyone, folder, st.sampled_from(POLICIES)),
        "rename_folder": (2, anyone, folder),
        "sync": (6, adas),
        "export": (1, adas),
        "import_export": (2, adas),
        "migrate": (2, adas, st.sampled_from(["out", "in"])),
        "switch_outage": (2,),
    }
    steps = [
        st.tuples(st.just(name), *arguments)
        for name, (weight, *arguments) in weights_and_arguments.items()
        for _ in range(weight)
    ]
    return st.lists(st.sampled_from(steps).flatmap(lambda step: step), min_size=25, max_size=40)


def test_any_order_of_steps_loses_nothing_and_leaks_nothing(no_model, capsys):
    passed, done, seeds = set(), Counter(), count(SEED)
    while len(passed) < SEQUENCES:

        @hypothesis.seed(seed := next(seeds))
        @hypothesis.settings(
            max_examples=PER_SEED,
            derandomize=False,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(st.sampled_from(list(LAYOUTS)), sequences())
        def search(layout, steps):
            if (layout, *steps) not in passed and len(passed) < SEQUENCES:
                done.update(play_or_shorten(layout, steps))
                passed.add((layout, *steps))

        try:
            search()
        finally:
            if "FLEET_SEQUENCES" in os.environ:
                with capsys.disabled():
                    print(f"\nseed {seed}: {len(passed):,} different sequences have passed", end="")
    assert len(done) == 16, f"some kinds of step never had anything to act on: {done}"


def play_or_shorten(layout, steps):
    """Hypothesis would not shrink it below the least length, so steps are dropped here."""
    try:
        return play(layout, steps)
    except AssertionError as failure:
        kind = str(failure).partition(":")[0]
        for _ in range(2):
            for index in reversed(range(len(steps))):
                try:
                    play(layout, fewer := steps[:index] + steps[index + 1 :])
                except AssertionError as other:
                    steps = fewer if str(other).startswith(kind) else steps
        failure.add_note(f"A short sequence that fails so: {(layout, steps)}")
        raise


@pytest.mark.parametrize("name", KNOWN)
def test_a_sequence_that_is_easy_to_get_wrong(no_model, name):
    play(*KNOWN[name])

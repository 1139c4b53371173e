"""Machines that exchange memory, and a model of what each place must hold and may hold.

Every text has a word of its own, so one search of a place's files tells which texts are there.
"""

import os
import re
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import NamedTuple

from byheart.client import Client
from byheart.daemon.host import Host
from byheart.errors import StoreUnreachable
from byheart.memory.context import Context
from byheart.stores.sqlite import SqliteStore
from support.machines import repository

DATABASE_URL = "redis://database.invalid/0"
CLOSED = {"confined", "off"}
_WORD = re.compile(rb"quo[a-z]{2}uq")


def unique_words():
    return (f"quo{one}{two}uq" for one in ascii_lowercase for two in ascii_lowercase)


@dataclass(eq=False)
class Note:
    id: str
    project: str | None
    """None in the user scope."""
    owner: str
    words: list[str]
    """Of its text and its edits, without those that a merge quotes."""
    episode: bool = False
    captured: bool = False
    parts: list["Note"] = field(default_factory=list)
    replaced_by: list["Note"] = field(default_factory=list)
    twin: "Note | None" = None
    """A captured rule's episode, or that episode's rule."""

    def __repr__(self):
        return f"{'episode' if self.episode else 'note'} {self.id} {self.words} in {self.project}"

    def is_erased_with(self, erased):
        return not erased.isdisjoint((self, self.twin)) or any(
            part.is_erased_with(erased) for part in self.parts
        )


class Fact(NamedTuple):
    """That a note holds a word, or with no word that it was erased."""

    note: Note
    word: str | None
    chosen: bool
    """Whether a person chose to save it. What a hook captured was not chosen."""


class Place:
    """A store or a file. It must know the facts in `must`, and may hold the words in `may`."""

    def __init__(self, name, folder):
        self.name, self.folder = name, folder
        self.must, self.may = set(), set()
        folder.mkdir(parents=True)

    def learn(self, *facts):
        self.must.update(facts)
        self.may.update(facts)

    def receive(self, source, must=None, may=None):
        """`must` and `may` choose among the source's facts. By default all of them travel."""
        self.must.update(filter(must, source.must))
        self.may.update(filter(may or must, source.may))

    def replace_with(self, source, must=None, may=None):
        self.must, self.may = set(), set()
        self.receive(source, must, may)

    def files(self):
        return files_in(self.folder)

    def check_files(self, erased_anywhere):
        found = {
            word.decode(): file.name
            for file in self.files()
            for word in _WORD.findall(_content(file))
        }
        heard = {fact.note for fact in self.must if not fact.word}
        texts = [fact for fact in self.may if fact.word]
        for note, word, _ in texts:
            if word in found and word in note.words and note.is_erased_with(heard):
                raise AssertionError(f"erased text: {found[word]} of {self.name} holds {note}")
        for word in found.keys() - {fact.word for fact in texts}:
            raise AssertionError(f"leak: {found[word]} of {self.name} holds {word}")
        for note, word, _ in self.must:
            if word and word not in found and not note.is_erased_with(erased_anywhere):
                raise AssertionError(f"lost: {self.name} lacks {word} of {note}")


class Database(Place):
    """Stands in for a server, behind the real mirror: a SQLite file that can be out of reach."""

    def __init__(self, folder):
        super().__init__("the database", folder)
        self.is_down = False
        self.store = SqliteStore(folder / "database.db")

    def __getattr__(self, request):
        if self.is_down:
            raise StoreUnreachable("The database cannot be reached.")
        return getattr(self.store, request)

    def close(self):
        """One connection has ended. The others go on."""


class Machine(Place):
    """It has a clone of `shop`, and a plain folder whose name is a word, both in one folder."""

    def __init__(self, root, name, owner, on_database, word):
        super().__init__(name, root / name / ".byheart")
        self.owner, self.on_database, self.user = owner, on_database, root / name
        self.diary = f"diary of {name}"
        self.paths = {"code": self.user / "code"}
        self.paths["shop"] = repository(self.paths["code"] / "shop")
        self.paths[self.diary] = self.paths["code"] / word
        self.paths[self.diary].mkdir()
        self.policies = {folder: [] for folder in self.paths}
        self.ever_set, self.has_renamed = set(), False
        self.saved_from_folder = set()
        """Notes that were saved from its folders, and the projects known to have those folders."""
        self.outgoing = Place(f"the sync file of {name}", root / f"outgoing-{name}")
        self.store = DATABASE_URL if on_database else str(self.folder / "memory.db")
        (self.folder / "config.toml").write_text(f"owner = '{owner}'\nstore = '{self.store}'\n")
        (self.folder / "download-failed.txt").touch()  # so that it runs without a model
        self.host = Host()

    def log_in(self):
        os.environ["HOME"] = os.environ["USERPROFILE"] = str(self.user)
        return self

    def restart(self):
        """Which also finishes what hooks write in the background."""
        self.host.close()
        self.host = Host()

    def answer(self, request):
        return self.host.answer({**request, "alone": True})

    def caller(self, folder=None):
        return self.host.app.local_caller(folder or self.user)

    def call(self, operation, folder=None, /, **arguments):
        return Client(self.host.app, self.caller(folder)).call(operation, **arguments)

    @property
    def context(self):
        """Sees every project at once, also one that is off, and quicker than a call for each."""
        return Context(self.host.app.services, self.caller())

    def catch_up(self):
        """What a busy machine does within moments, done to the end so that a run repeats."""
        mirror = self.host.app.engine.mirror
        assert mirror.catch_up(patient=True)
        self.call("list_projects")
        assert mirror.catch_up(patient=True)

    def set_policy(self, folder, policy):
        others = [one for one in self.policies[folder] if "on" not in (one, policy)]
        self.policies[folder] = [*others, policy]
        self.ever_set.add(policy)

    def restrictions(self, project):
        """They add up from the outer folder inwards, and only `on` lifts them."""
        found = set()
        for folder in ("code", project) if project in self.paths else ():
            for policy in self.policies[folder]:
                found = set() if policy == "on" else found | {policy}
        return found

    def possible_restrictions(self, project):
        """A restriction follows a folder that is renamed, but the `on` that lifted it need not."""
        is_unsure = self.has_renamed and "on" in self.ever_set and project in self.paths
        return self.ever_set - {"on"} if is_unsure else self.restrictions(project)

    def must_send(self, fact):
        return not (fact.note.episode or self.possible_restrictions(fact.note.project) & CLOSED)

    def may_send(self, fact):
        """A folder's policy need not cover a project that was only received, and never used."""
        note = fact.note
        is_unused = self.saved_from_folder.isdisjoint((note, note.project))
        return not note.episode and (is_unused or not self.restrictions(note.project) & CLOSED)

    def files(self):
        """Without the indexes of other stores that it has migrated to."""
        indexes = self.folder / "index"
        own = indexes / self.host.app.engine.store.identity
        return [*files_in(self.folder, but=indexes), *files_in(own)]


def files_in(folder, but=None):
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not but or f"{parent}{os.sep}{name}" != str(but)]
        yield from (type(folder)(parent, name) for name in names)


def _content(file):
    try:
        return b"" if file.name.endswith(("-shm", "lock")) else file.read_bytes()
    except FileNotFoundError:  # an index was rewritten in the background just now
        return b""

"""People who each have a machine, and a clone of one repository."""

import os
from contextlib import chdir, contextmanager
from unittest.mock import patch

import byheart
from support.front_doors import cli, contents, git
from support.hooks import Agents, Conversation, bash

RULE = "Run `make seed` only with `DB=scratch`: it wipes its database."


class Person:
    """The library and the hooks stay open, as a daemon does. Commands start afresh."""

    def __init__(self, folder, origin):
        self.home, self.root = folder / "home", folder / "shop"
        self.notes = self.root / ".byheart/notes"
        folder.mkdir()
        git(folder, "clone", origin, self.root)
        self._conversations = 0
        with self.at_work():
            self.memory = byheart.open()
            self.agents = Agents()
            assert self.agents.host.app.services  # opened with this person's environment

    @contextmanager
    def at_work(self):
        with patch.dict(os.environ, BYHEART_HOME=str(self.home)), chdir(self.root):
            yield

    def cli(self, *words, **more):
        with self.at_work():
            return cli(*words, **more).output

    def git(self, *words):
        return git(self.root, *words)

    def share(self, content, **more):
        """Returns the local note's id, and the file."""
        id = self.memory.remember(content, **more).id
        return id, self.root / self.memory.call("share", id=id).paths[0]

    def write(self, name, text):
        self.notes.mkdir(parents=True, exist_ok=True)
        (self.notes / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.notes / name

    def commit(self, *options):
        self.git("add", "-A")
        self.git("commit", "-m", "Change", *options)

    def push(self):
        self.commit()
        self.git("push", "origin", "HEAD")

    def pull(self):
        self.git("pull", "--no-rebase", "--no-edit")

    def listed(self, **more):
        listing = self.memory.call("list_memories", limit=100, **more)
        assert listing.total == len(listing.memories)
        return sorted(contents(listing.memories))

    def conversation(self, folder=None):
        self._conversations += 1
        return Conversation(self.agents, str(self._conversations), cwd=folder or self.root)

    def refusal(self, command="make seed", folder=None):
        return self.conversation(folder).refusal(bash(command))

    def close(self):
        self.memory.close()
        self.agents.host.close()

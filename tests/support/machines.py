"""Several machines in one test: each has its own home, and its own clone of one project."""

import json
import random
import secrets
import threading
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import patch

import byheart
from byheart.domain.kinds import kind_named
from byheart.memory.context import Context
from byheart.memory.drafts import draft
from byheart.memory.usage import count_use
from byheart.memory.write import remember_silently
from byheart.stores.merge import every_record
from support.front_doors import Clock
from support.inside import app_of, caller_of

REMOTE = "https://example.invalid/team/shop.git"


def repository(folder, remote=REMOTE):
    """Written by hand, since running git for each machine of each example would be slow."""
    for name in ("objects", "refs"):
        (folder / ".git" / name).mkdir(parents=True, exist_ok=True)
    (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (folder / ".git/config").write_text(f'[remote "origin"]\n\turl = {remote}\n' if remote else "")
    return folder


class Machine:
    def __init__(self, root, name, remote=REMOTE, slow_days=0, **settings):
        self.home, self.shared = root / name / "home", root / "shared"
        self.folder = repository(root / name / f"{name}-code" / "shop", remote)
        self.clock = Clock()
        self.memory = byheart.open(
            project=self.folder, home=self.home, clock=self.clock, **settings
        )
        self.app = app_of(self.memory)
        self.engine, self.call = self.app.engine, self.memory.call
        self.clock.now -= timedelta(days=slow_days)

    def remember(self, content, **more):
        self.clock.advance(seconds=1)
        return self.memory.remember(content, **more).id

    @property
    def context(self):
        return Context(self.app.services, caller_of(self.memory))

    def save(self, content, **fields):
        """For the forms that only hooks and consolidation write."""
        remember_silently(self.context, [draft(self.context, content, **fields)])

    def use_together(self, ids):
        count_use(self.context, list(self.context.load(ids).values()), link=True)
        self.app.services.usage.write()

    def sync(self):
        return self.call("sync", folder=self.shared)

    def notes(self):
        return sorted(hit.content for hit in self.memory.recall(top_k=100, since="2000-01-01"))

    def issues(self):
        return {one.title: one.issue_id for one in self.call("track", action="list").issues}

    def records(self, episodes=False):
        return {
            one.id: (one.kind, one.space, one.revision, one.erased, json.loads(one.body))
            for one in every_record(self.engine.store)
            if kind_named(one.kind).syncs and (episodes or not one.space.startswith("episodes:"))
        }


@contextmanager
def machines_in(root):
    with ExitStack() as closing:

        def start(name, **more):
            machine = Machine(root, name, **more)
            closing.enter_context(machine.memory)
            return machine

        yield start


def settle(*machines):
    """Sync in turn until nobody has anything to write."""
    for _ in range(6):
        if not any([machine.sync().written for machine in machines]):  # noqa: C419
            return
    raise AssertionError("the machines never came to rest")


@contextmanager
def seeded_revisions(seed):
    """Revisions break ties, so a failure repeats only if they do."""
    chance = random.Random(seed)

    def token_hex(size):
        is_test = threading.current_thread() is threading.main_thread()
        return chance.randbytes(size).hex() if is_test else secrets.token_hex(size)

    with patch("byheart.domain.records.secrets", SimpleNamespace(token_hex=token_hex)):
        yield

"""What of the database comes to this machine, and what of this machine stays here."""

import json
from collections.abc import Mapping, Sequence

from byheart.mirror.file import MirrorFile, State
from byheart.projects import Project, Projects, Rules
from byheart.projects.policies import closed_folders, confined_among
from byheart.records import ACCESS, Record, owner_of_space, project_of
from byheart.settings import Settings

WRITTEN_BY_PEOPLE = ("memory", "issue", "task", "status")
"""The kinds that count when a reply says how much waits."""


class Sharing:
    def __init__(self, settings: Settings, file: MirrorFile, *, everyone: bool) -> None:
        """With `everyone`, this machine serves other people, and holds their spaces too."""
        self._settings = settings
        self._file = file
        self._everyone = everyone
        self._projects = Projects(file, settings.owner, Rules.of(settings))
        self._has_closed_folders = bool(closed_folders(settings.folders))
        folders = sorted((str(path), rule) for path, rule in settings.folders.items())
        self.rules = json.dumps([settings.share_episodes, folders])

    def may_hold(self, record: Record) -> bool:
        is_own = record.private_to in (None, self._settings.owner)
        return record.space != ACCESS and (is_own or self._everyone)

    def withheld(self, records: Sequence[Record]) -> set[str]:
        """The ids of episodes, and of everything in a confined project."""
        confined = self._confined(records) if self._has_closed_folders else set()
        return {
            record.id
            for record in records
            if self._is_private_episode(record.space)
            or (record.id if record.kind == "project" else project_of(record.space)) in confined
        }

    def own_vectors(self, records: Sequence[Record], states: Mapping[str, State]) -> set[str]:
        """Vectors that would replace another model's, whose user would then replace these."""
        new = {one.id: one for one in records if one.kind == "encoding" and not one.erased}
        return {
            id
            for id, old in (self._file.get(new) if new else {}).items()
            if states.get(id) == "own" or (not old.erased and _model(old) != _model(new[id]))
        }

    def _is_private_episode(self, space: str) -> bool:
        is_own = space.startswith("episodes:") and owner_of_space(space) == self._settings.owner
        return is_own and not (self._settings.share_episodes or self._everyone)

    def _confined(self, records: Sequence[Record]) -> set[str]:
        new = [one.read(Project) for one in records if one.kind == "project" and not one.erased]
        return confined_among(self._settings.folders, self._projects, new)


def needs_database(record: Record) -> bool:
    """People quote an issue's number, so it must last. A lease that two may take is no lease."""
    is_new_issue = record.kind == "issue" and record.parent is None and not record.erased
    return is_new_issue or record.kind == "ledger"


def is_by_product(record: Record) -> bool:
    """Reading makes these, so they are kept here for one who may not write."""
    return record.kind in ("encoding", "usage", "links") and not record.erased


def _model(encoding: Record) -> list[object]:
    body = json.loads(encoding.body)
    return [body.get(name) for name in ("format", "model", "centre")]

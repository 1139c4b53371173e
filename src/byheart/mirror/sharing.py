"""Which records the mirror may hold, and which it must not send to the database."""

import json
from collections.abc import Mapping, Sequence

from byheart.domain.kinds import kind_named
from byheart.domain.records import ACCESS, Record
from byheart.mirror.file import MirrorFile, State
from byheart.projects import DetectionRules, Projects
from byheart.projects.access import Access
from byheart.projects.privacy import Privacy
from byheart.settings import Settings


class Sharing:
    def __init__(self, settings: Settings, file: MirrorFile, *, everyone: bool) -> None:
        """With `everyone`, this machine serves other people, and holds their spaces too."""
        self._access = Access(settings.owner)
        self._file = file
        self._everyone = everyone
        projects = Projects(file, settings.owner, DetectionRules.of(settings))
        self._privacy = Privacy(settings, file, projects, everyone=everyone)
        self.sends_episodes = self._privacy.sends_episodes
        folders = sorted((str(path), rule) for path, rule in settings.folders.items())
        self.rules = json.dumps([settings.share_episodes, folders])

    def may_hold(self, record: Record) -> bool:
        return record.space != ACCESS and (self._everyone or self._access.may_read(record))

    def withheld(self, records: Sequence[Record]) -> set[str]:
        """The ids of those that stay on this machine."""
        return self._privacy.withheld(records, self._in_database)

    def own_vectors(self, records: Sequence[Record], states: Mapping[str, State]) -> set[str]:
        """Vectors that would replace another model's, whose user would then replace these."""
        new = {
            record.id: record
            for record in records
            if record.kind == "encoding" and not record.erased
        }
        return {
            id
            for id, old in (self._file.get(new) if new else {}).items()
            if states.get(id) == "own" or (not old.erased and _model(old) != _model(new[id]))
        }

    def _in_database(self, ids: set[str]) -> set[str]:
        return self._file.get(ids).keys() - self._file.states(ids).keys()


def needs_database(record: Record) -> bool:
    need, is_new = kind_named(record.kind).needs_server, record.parent is None and not record.erased
    return need == "always" or (need == "to create" and is_new)


def is_derived(record: Record) -> bool:
    """Reading makes these, so they are kept here for one who may not write."""
    return kind_named(record.kind).derived and not record.erased


def _model(encoding: Record) -> list[object]:
    body = json.loads(encoding.body)
    return [body.get(name) for name in ("format", "model", "centre")]

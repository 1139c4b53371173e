"""Which records go into an export or a sync file."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from byheart.kinds import kind_named
from byheart.memory.context import Context
from byheart.merge import every_record
from byheart.records import REGISTRY, Record, episode_space, user_space


@dataclass(frozen=True)
class Choice:
    context: Context
    projects: Collection[str]
    episodes: bool

    def spaces(self) -> list[str]:
        owner = self.context.caller.owner
        spaces = [user_space(owner), *sorted(self.projects)]
        if self.episodes:
            spaces += [episode_space(owner, id) for id in sorted(self.projects)]
        return list(filter(self.context.may_see, spaces))

    def records(self, since: str | None = None) -> Iterator[Record]:
        """The projects come before what they hold."""
        store, spaces = self.context.engine.store, self.spaces()
        projects = (one for one in every_record(store, since, REGISTRY) if one.id in spaces)
        yield from sorted(projects, key=lambda record: record.id)
        for space in spaces:
            yield from filter(self._travels, every_record(store, since, space))

    def _travels(self, record: Record) -> bool:
        return kind_named(record.kind).syncs and self.context.may_read(record)


def every_project(context: Context) -> set[str]:
    """The ids of deleted projects too, whose tombstones must travel."""
    records = every_record(context.engine.store, space=REGISTRY)
    return {record.id for record in records if record.kind == "project"}

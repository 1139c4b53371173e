"""The arguments that choose memories, shared by reading and forgetting so that they agree."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated

from pydantic import Field

from byheart.domain import facets
from byheart.domain.facets import Facet
from byheart.domain.records import SUMMARY_TAG, MemoryType
from byheart.errors import InvalidInput
from byheart.memory.context import Context, Reach
from byheart.memory.search import Sources
from byheart.operations.arguments import Arguments, Unlisted
from byheart.search import CURRENT, Filter
from byheart.team.access import TeamAccess, open_sources
from byheart.text.dates import parse_period


class Selection(Arguments):
    tags: list[str] = []
    scope: Reach = "all"
    type: Annotated[MemoryType | None, Unlisted] = None
    session: Annotated[str | None, Unlisted] = None
    date: str | datetime | None = Field(None, description="e.g. yesterday, last week, May 2024")
    since: Annotated[str | datetime | None, Unlisted] = None
    until: Annotated[str | datetime | None, Unlisted, Field(description="Inclusive")] = None
    pinned: Annotated[bool, Unlisted, Field(description="Only pinned notes")] = False
    episodes: bool = Field(False, description="Also search past conversations")
    archived: Annotated[bool, Unlisted, Field(description="The archive instead")] = False
    superseded: Annotated[bool, Unlisted, Field(description="Superseded notes instead")] = False

    @property
    def narrows(self) -> bool:
        dates = self.date or self.since or self.until
        return bool(self._tag_facets or self.type or self.session or self.pinned or dates)

    def sources(self, context: Context, team: TeamAccess) -> Sources:
        return open_sources(context, self.scope, team=team, episodes=self.episodes)

    def filter(self, context: Context, *, any_tag: bool = False) -> Filter:
        periods = {
            name: period_of(context, name, value)
            for name in ("date", "since", "until")
            if (value := getattr(self, name))
        }
        starts = [start for name, (start, _) in periods.items() if name != "until"]
        ends = [end for name, (_, end) in periods.items() if name != "since"]
        if starts and ends and max(starts) >= min(ends):
            raise InvalidInput(
                f"`{'` and `'.join(periods)}` leave no time between them. Swap them."
            )
        filter = replace(CURRENT, since=max(starts, default=None), until=min(ends, default=None))
        if self.type:
            filter = filter.having(facets.memory_type(self.type))
        if self.session:
            filter = filter.having(facets.session(self.session))
        if self.pinned:
            filter = filter.having(facets.PINNED)
        if self.archived:
            filter = replace(filter.having(facets.ARCHIVED), superseded=None)
        if self.superseded:
            filter = replace(filter, superseded=True)
        if facets.tag(SUMMARY_TAG) in (tags := self._tag_facets):
            filter = filter.allowing(facets.form("summary"))
        return filter.having_any(tags) if any_tag else filter.having(*tags)

    @property
    def _tag_facets(self) -> list[Facet]:
        return [facets.tag(tag) for tag in map(str.strip, self.tags) if tag]


def period_of(context: Context, field: str, value: str | datetime) -> tuple[datetime, datetime]:
    """The start and end of a date as the caller typed it. An error names the field."""
    try:
        return parse_period(value if isinstance(value, str) else value.isoformat(), context.now)
    except InvalidInput as error:
        raise InvalidInput(f"`{field}` is invalid. {error}") from None

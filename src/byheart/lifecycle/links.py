"""Links between memories: a few for each, which form, strengthen with reuse, and fade."""

from datetime import datetime
from typing import Self

from byheart.lifecycle.strength import days_between
from byheart.records import Body

MOST_LINKS = 8
FIRST_STRENGTH = 0.5
REUSE_SHARE = 0.2
"""Each reuse closes this share of the gap to 1."""
FADED = 0.05
HALF_LIFE_DAYS = 30
LASTING_USES, LASTING_HALF_LIFE_DAYS = 10, 300


class Link(Body):
    formed_at: datetime
    touched_at: datetime
    peak: float = FIRST_STRENGTH
    """Its strength at `touched_at`."""
    uses: int = 0
    """How often the two were recalled together. None so far, if consolidation found the link."""

    def strength(self, now: datetime) -> float:
        half_life = LASTING_HALF_LIFE_DAYS if self.uses >= LASTING_USES else HALF_LIFE_DAYS
        return float(self.peak * 0.5 ** (days_between(self.touched_at, now) / half_life))

    def reused(self, when: datetime) -> Self:
        held = self.strength(when)
        peak = max(round(held + REUSE_SHARE * (1 - held), 6), FIRST_STRENGTH)
        touched_at = max(when, self.touched_at)
        return self.model_copy(
            update={"peak": peak, "touched_at": touched_at, "uses": self.uses + 1}
        )


class Links(Body):
    """The body of a record of kind `links`. It holds ids and dates, and none of their text."""

    to: dict[str, Link] = {}
    pruned: dict[str, datetime] = {}
    """The last few links that were dropped, and when."""

    def strengths(self, now: datetime) -> dict[str, float]:
        """The links that have not faded, strongest first."""
        held = sorted(((link.strength(now), id) for id, link in self.to.items()), reverse=True)
        return {id: strength for strength, id in held if strength >= FADED}

    def joined(self, other: str, when: datetime, *, used: bool) -> Self:
        """With that link formed or strengthened. Past the cap, the weakest goes."""
        if link := self.to.get(other):
            link = link.reused(when) if used else link
        else:
            link = Link(formed_at=when, touched_at=when, uses=int(used))
        to = {**self.to, other: link}
        if len(to) <= MOST_LINKS:
            return self.model_copy(update={"to": to})
        weakest = min(to, key=lambda id: to[id].strength(when))
        if weakest == other:
            return self
        return self.model_copy(update={"to": to}).without([weakest], when)

    def without(self, ids: list[str], when: datetime) -> Self:
        to = {id: link for id, link in self.to.items() if id not in ids}
        pruned = [*self.pruned.items(), *((id, when) for id in ids if id in self.to)]
        return self.model_copy(update={"to": to, "pruned": dict(pruned[-MOST_LINKS:])})

"""What a search asks, and what it answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from byheart.embedding import Model, Reranker


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    model: Model | None
    """The model of the indexes, which the search loads. None searches by keywords alone."""
    now: datetime
    """In the caller's time zone."""
    signals: Literal["all", "meaning", "keywords"] = "all"
    reranker: Reranker | None = None
    explain: bool = False


@dataclass(frozen=True, slots=True)
class Match:
    id: str
    span: tuple[int, int]
    """The best passage in `Memory.text`."""
    score: float
    similarity: float | None
    """The cosine of that passage to the query, if both have a vector."""
    confidence: float
    """From 0 to 1."""
    shares: dict[str, float] = field(default_factory=dict)
    """Each signal's part of the score, if the query asks to explain."""

"""Reads an AIMem database of any version. The file is never changed."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)
from pydantic_core import from_json

from byheart.domain.importance import IMPORTANCE
from byheart.errors import InvalidInput
from byheart.importers.input import open_read_only


def _iso(value: object) -> object:
    """Go also prints a time as `2025-09-10 14:03:07 +0300 EEST m=+0.5`."""
    parts = value.split() if isinstance(value, str) else []
    return f"{parts[0]} {parts[1]}{parts[2]}" if len(parts) > 2 else value


def _utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError as error:
        raise ValueError(error) from None


def _from_json(value: object) -> object:
    return (from_json(value) or {}) if isinstance(value, str | bytes) else value


Moment = Annotated[datetime, BeforeValidator(_iso), AfterValidator(_utc)]


class _Row(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str


class AimemChunk(_Row):
    """A row of `context_chunks`. Its `ttl` is not read: nearly every row is past it."""

    content: str
    session_id: str = ""
    importance: str = "medium"
    created_at: Moment | None = Field(
        None, validation_alias=AliasChoices("created_at", "timestamp")
    )
    updated_at: Moment | None = None

    def memory_fields(self) -> dict[str, Any]:
        """The source is the old id, so that no import brings it in twice, or back once erased."""
        return {
            "form": "tape",
            "importance": IMPORTANCE.get(self.importance.lower(), IMPORTANCE["medium"]),
            "created_at": self.created_at,
            "updated_at": self.updated_at,
            "source": f"aimem:{self.session_id}:{self.id}",
        }


class AimemSession(_Row):
    project_id: str = ""
    name: str = ""
    type: str = "main"
    parent_session_id: str | None = None
    working_dir: str | None = None
    metadata: Annotated[dict[str, Any], BeforeValidator(_from_json)] = {}
    created_at: Moment | None = None
    last_active: Moment | None = None


class AimemProject(_Row):
    name: str = ""
    canonical_path: str | None = None
    git_remote: str | None = None


R = TypeVar("R", bound=_Row)


class AimemFile:
    """Rows are streamed. One that cannot be read is passed over, and named in `problems`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems: list[str] = []
        with self._open() as database:
            found = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            self._tables = {row["name"] for row in found}
        if "context_chunks" not in self._tables:
            raise InvalidInput(f"{path} has no table context_chunks. Give an AIMem database.")

    def chunks(self) -> Iterator[AimemChunk]:
        return self._rows("context_chunks", AimemChunk)

    def sessions(self) -> Iterator[AimemSession]:
        """None in a file of version 1, as for `projects`."""
        return self._rows("sessions", AimemSession)

    def projects(self) -> Iterator[AimemProject]:
        return self._rows("projects", AimemProject)

    def _rows(self, table: str, model: type[R]) -> Iterator[R]:
        if table not in self._tables:
            return
        with self._open() as database:
            for row in database.execute(f"SELECT * FROM {table} ORDER BY rowid"):
                given = {
                    name: value for name, value in dict(row).items() if value not in (None, "")
                }
                try:
                    yield model.model_validate(given)
                except ValidationError as error:
                    problem = error.errors()[0]
                    where = f"`{problem['loc'][0]}` of {table} {given.get('id')!s:.80}"
                    self.problems.append(f"{where} is not valid. {problem['msg']}.")

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with open_read_only(self.path) as database:
                yield database
        except (sqlite3.Error, OSError) as error:
            raise InvalidInput(
                f"Cannot read {self.path} as an AIMem database: {error}. Check the file."
            ) from None

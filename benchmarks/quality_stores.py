"""The documents of a case in a real store and index, searched as recall searches them."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from quality_sets import Case, Document

from byheart.domain.records import Memory, Record
from byheart.embedding import Model
from byheart.search import Filter, Index, Indexes, Match, Query, encode_memory, search
from byheart.stores import open_store

NOW = datetime(2027, 1, 1, 12, tzinfo=UTC)
_SPACE = "benchmark"


@dataclass(frozen=True)
class Loaded:
    index: Index
    model: Model

    def query(self, text: str, **options: Any) -> Query:
        return Query(text, self.model, NOW, **options)

    def search(self, text: str, k: int = 10, **options: Any) -> list[Match]:
        """A match's id is its document's."""
        return search([self.index], self.query(text, **options), Filter(), k)


@contextmanager
def loaded(case: Case, model: Model) -> Iterator[Loaded]:
    with (
        tempfile.TemporaryDirectory(prefix="byheart-quality-") as folder,
        closing(open_store(str(Path(folder, "memory.db")))) as store,
        closing(Indexes.local(store, Path(folder, "indexes"), model)) as indexes,
    ):
        records = [_record(document) for document in case.documents]
        store.write(
            [one for record in records for one in (record, encode_memory(model, record)[0])]
        )
        yield Loaded(indexes[_SPACE], model)


def _record(document: Document) -> Record:
    time = document.time or NOW
    time = time if time.tzinfo else time.replace(tzinfo=UTC)
    memory = Memory(
        content=document.text,
        created_at=time,
        updated_at=time,
        session=document.session,
        form="episode" if document.is_episode else "note",
    )
    return Record.create(document.id, "memory", _SPACE, "me", memory)

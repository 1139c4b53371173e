"""A real store with indexes over it, and short ways to write to it."""

from datetime import UTC, datetime

from byheart.domain.records import Memory, Record, TombstoneFields, attached_id, new_id
from byheart.search import Filter, Indexes, Query, encode_memory, search
from byheart.stores import open_store

NOW = datetime(2026, 5, 4, 12, tzinfo=UTC)
SPACE = "project"
EVERYTHING = Filter()


class Shelf:
    def __init__(self, home, model):
        self.home, self.model, self.folder = home, model, home / "indexes"
        self.store = open_store(str(home / "memory.db"))
        self.indexes = self.reopened()

    @property
    def index(self):
        return self.indexes[SPACE]

    def reopened(self, model=None):
        """Indexes as a new process would have them."""
        return Indexes.local(self.store, self.folder, model or self.model)

    def add(self, content, *, embed=True, space=SPACE, created_at=NOW, **fields):
        memory = Memory(content=content, created_at=created_at, updated_at=NOW, **fields)
        record = Record.create(new_id("m"), "memory", space, "me", memory)
        self.store.write([record, encode_memory(self.model, record)[0]] if embed else [record])
        return record.id

    def record(self, id):
        return self.store.get([id]).get(id)

    def edit(self, id, **fields):
        record = self.record(id)
        self.store.write([record.revised(record.read(Memory).model_copy(update=fields))])

    def embed(self, id, model=None):
        previous = self.record(attached_id("encoding", id))
        encoding, vector = encode_memory(model or self.model, self.record(id), previous)
        self.store.write([encoding])
        return vector

    def erase(self, id):
        record, encoding = self.record(id), self.record(attached_id("encoding", id))
        tombstone = record.tombstone(TombstoneFields(supersedes=record.read(Memory).supersedes))
        self.store.erase([tombstone, encoding.tombstone()] if encoding else [tombstone])

    def search(self, text, filter=EVERYTHING, k=5, *, meaning=True, indexes=None, **options):
        query = Query(text, self.model if meaning else None, NOW, **options)
        return search(indexes or [self.index], query, filter, k)

    def found(self, text, *arguments, **options):
        return [match.id for match in self.search(text, *arguments, **options)]

    def files(self):
        return [path for path in self.folder.rglob("*") if path.is_file()]


def listed(index, filter=EVERYTHING, **options):
    return [id for id, _ in index.select(filter, newest_first=False, **options)]

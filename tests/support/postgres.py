"""One PostgreSQL store under both kinds of index, so that the local one can be the reference."""

import random
from datetime import timedelta

import psycopg

from byheart.domain.records import Memory, Record, new_id
from byheart.search import Filter, Indexes, encode_memory
from byheart.stores import open_store
from support.search import NOW, SPACE, Shelf

WORDS = [one + other for one in "ba ko mi tu ze ra fo lu".split() for other in "ndcrlmpt"]  # noqa: SIM905
FILTERS = [
    Filter(),
    Filter(none_of=("archived",), superseded=False),
    Filter(all_of=("tag:red",), none_of=("tag:blue",)),
    Filter(any_of=(("tag:blue", "pinned"),), since=NOW - timedelta(days=20)),
    Filter(superseded=True),
    Filter(until=NOW - timedelta(days=9), except_ids=("m_none",)),
    Filter(all_of=("tag:'; --@%s",)),
    Filter(any_of=((),)),
]


class Twins(Shelf):
    """`index` is in the database, and `local` is the usual one."""

    def __init__(self, location, home, model):
        self.location, self.folder, self.model = location, home / "indexes", model
        self.store = open_store(location)
        self.indexes, self.locals = self.reopened(), Indexes.local(self.store, self.folder, model)
        self.local = self.locals[SPACE]
        self.dice = random.Random(7)

    def reopened(self, model=None):
        return Indexes.in_postgres(self.store, model or self.model)

    def close(self):
        self.indexes.close()
        self.store.close()

    def words(self, count):
        """A few are common, and most are rare."""
        return " ".join(self.dice.choices(WORDS, [1 / n for n in range(4, 68)], k=count))

    def add_many(self, count, fields=lambda number: {}, space=SPACE):
        records = []
        for number in range(count):
            when = NOW - timedelta(days=number % 90)
            given = {"content": self.words(9), "created_at": when, "updated_at": when}
            memory = Memory(**given | fields(number))
            records.append(Record.create(new_id("m"), "memory", space, "me", memory))
            records.append(encode_memory(self.model, records[-1])[0])
        self.store.write(records)
        return [record.id for record in records[::2]]

    def sql(self, statement):
        return sql(self.location, statement)


def sql(location, statement):
    with psycopg.connect(location, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def index_tables(location, kind=r"\w+"):
    statement = rf"SELECT tablename FROM pg_tables WHERE tablename ~ '^byheart_index_\d+_{kind}$'"
    return [name for (name,) in sql(location, statement)]

"""Record contents in slots that never move, so that erased text leaves no copy in the file.

`secure_delete` is not enough: when SQLite rebalances a table it can leave old rows in the unused
middle of a page. A table that is only appended to and overwritten in place is never rebalanced.
"""

import sqlite3


def put(connection: sqlite3.Connection, content: bytes) -> int:
    """Store the content in a free slot of its size, or a new one. Returns the slot."""
    size = _slot_size(len(content))
    free = connection.execute("SELECT slot FROM free_slots WHERE size = ?", (size,)).fetchone()
    if free is None:
        padded = content.ljust(size, b"\0")
        added = connection.execute("INSERT INTO slots (content) VALUES (?)", (padded,))
        assert added.lastrowid is not None
        return added.lastrowid
    slot: int = free[0]
    connection.execute("DELETE FROM free_slots WHERE size = ? AND slot = ?", (size, slot))
    with connection.blobopen("slots", "content", slot) as stored:
        stored.write(content)
    return slot


def release(connection: sqlite3.Connection, slot: int) -> None:
    with connection.blobopen("slots", "content", slot) as stored:
        size = len(stored)
        stored.write(bytes(size))
    connection.execute("INSERT INTO free_slots VALUES (?, ?)", (size, slot))


def _slot_size(length: int) -> int:
    """Eight sizes to each doubling, so that slots are reused and waste at most an eighth."""
    step = max(32, 1 << length.bit_length() >> 4)
    return -(-length // step) * step

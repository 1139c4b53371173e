"""Fills a store to any size without half an hour of embedding."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from byheart import Client
from byheart.domain.records import Record, attached_id, new_id
from byheart.memory.context import Context
from byheart.memory.drafts import draft
from byheart.search.encodings import Encoding, _digest, encode_memory

BATCH = 2000


def fill(
    client: Client,
    texts: Sequence[str],
    size: int,
    *,
    embedded: int = 1000,
    fields: Callable[[int], dict[str, Any]] = lambda _: {},
) -> list[str]:
    """Add `size` notes made from the texts, each with its number at the end. Returns their ids.

    Only the first `embedded` meet the model. The others take those notes' vectors in turn, with
    noise, so the store is right for measuring time and memory, and wrong for measuring quality.
    """
    engine = client._app.engine
    context = Context(client._app.services, client._caller)
    noise = np.random.default_rng(0)
    real: list[Record] = []
    ids: list[str] = []
    for start in range(0, size, BATCH):
        records = []
        for number in range(start, min(size, start + BATCH)):
            note = draft(context, f"{texts[number % len(texts)]} #{number}", **fields(number))
            record = Record.create(new_id("m"), "memory", note.space, "me", note.memory)
            if number < embedded:
                real.append(encoding := encode_memory(engine.model, record)[0])
            else:
                encoding = _borrowed(real[number % embedded], record, note.memory.text, noise)
            records += [record, encoding]
            ids.append(record.id)
        engine.store.write(records)
        assert engine.indexes[note.space].unembedded_count() == 0
    return ids


def _borrowed(lender: Record, memory: Record, text: str, noise: np.random.Generator) -> Record:
    body = lender.read(Encoding)
    _, _, tokens = body.passages[0]
    vector = np.frombuffer(lender.blob, np.int8, body.width) + noise.integers(-8, 9, body.width)
    bits = lender.blob[len(body.passages) * body.width :][: tokens * -(-body.width // 8)]
    own = body.model_copy(update={"text": _digest(text), "passages": ((0, len(text), tokens),)})
    blob = vector.clip(-127, 127).astype(np.int8).tobytes() + bits
    return replace(lender, id=attached_id("encoding", memory.id), body=own.to_json(), blob=blob)

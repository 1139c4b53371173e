"""The stored vectors of a memory: a record of kind `encoding`.

Format 1 of its blob, with no padding: for each passage, its vector as `width` signed bytes; then,
for each passage and each of its tokens, `width` bits (highest first, filled to a whole byte) that
say where the token's vector lies above the model's centre.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from pydantic import NonNegativeInt, PositiveInt, ValidationError
from xxhash import xxh3_128_hexdigest

from byheart.domain.records import Body, Memory, Record, attached_id
from byheart.embedding import Model
from byheart.embedding.calibration import SAMPLE_NAME, centres
from byheart.errors import ModelUnavailable
from byheart.search.arrays import Array, Floats, bit_bytes, to_bits, to_int8
from byheart.search.passages import Span, split_passages

KIND = "encoding"
FORMAT = 1


class Encoding(Body):
    format: int
    model: str
    """The model's fingerprint."""
    centre: str
    """Names the vector that was subtracted from the tokens."""
    text: str
    """The XXH3-128 digest of the text that was encoded."""
    width: PositiveInt
    passages: tuple[tuple[int, int, NonNegativeInt], ...]
    """Start and end in characters, and the number of tokens."""


@dataclass(frozen=True, slots=True)
class Scheme:
    """Encodings are comparable only within one scheme."""

    model: str
    centre: str

    @classmethod
    def of(cls, model: Model) -> "Scheme":
        return cls(model.fingerprint, SAMPLE_NAME)

    @classmethod
    def if_known(cls, model: Model) -> "Scheme | None":
        """The model's scheme, or None.

        Only a built-in model has a fingerprint before it is on disk.
        """
        try:
            return cls.of(model)
        except ModelUnavailable:
            return None


@dataclass(frozen=True, slots=True)
class EncodedVectors:
    """The content of an encoding record."""

    spans: list[Span]
    token_counts: list[int]
    passages: Array
    bits: Array


def encode_memory(
    model: Model,
    record: Record,
    previous: Record | None = None,
    *,
    pause: Callable[[], None] | None = None,
) -> tuple[Record, Floats]:
    """The encoding record to write for a memory, and the memory's overall unit vector.

    `previous` is the encoding that it replaces. `pause` is called before each passage.
    """
    text = record.read(Memory).text
    encoder, centre, scheme = model.load(), centres(model).token, Scheme.of(model)
    total = np.zeros(encoder.width, np.float32)
    passages, vectors, bits = [], [], []
    for start, end in split_passages(text):
        if pause:
            pause()
        encoded = encoder.encode(text[start:end])
        total += encoded.vector
        passages.append((start, end, len(encoded.tokens)))
        vectors.append(to_int8(encoded.vector).tobytes())
        bits.append(to_bits(encoded.tokens, centre).tobytes())
    body = Encoding(
        format=FORMAT,
        model=scheme.model,
        centre=scheme.centre,
        text=_digest(text),
        width=encoder.width,
        passages=tuple(passages),
    )
    blob = b"".join(vectors + bits)
    total /= np.sqrt(total @ total)
    if previous:
        return replace(previous.revised(body, blob), erased=False), total
    id = attached_id(KIND, record.id)
    return Record.create(id, KIND, record.space, record.owner, body, blob), total


def read_vectors(record: Record, text: str | None, scheme: Scheme) -> EncodedVectors | None:
    """None if the record is not a whole encoding of this text, which must then be encoded again."""
    try:
        body = record.read(Encoding)
    except ValidationError:
        return None
    current = (FORMAT, scheme.model, scheme.centre, body.text if text is None else _digest(text))
    if (body.format, body.model, body.centre, body.text) != current:
        return None
    counts = [count for _, _, count in body.passages]
    split, token_bytes = len(counts) * body.width, bit_bytes(body.width)
    if not record.blob or len(record.blob) != split + sum(counts) * token_bytes:
        return None
    return EncodedVectors(
        [(start, end) for start, end, _ in body.passages],
        counts,
        np.ndarray((len(counts), body.width), np.int8, record.blob),
        np.ndarray((sum(counts), token_bytes), np.uint8, record.blob, split),
    )


def _digest(text: str) -> str:
    return xxh3_128_hexdigest(text.encode())

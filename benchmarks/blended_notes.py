"""Any number of made-up notes whose words and vectors are spread as those of real texts are.

A note blends three real passages: one at random, one of the 50 closest to it, and one more at
random. Its text is a run of words from each, and a name from a Zipf distribution without end, so
that the vocabulary keeps growing. Its vector is their weighted mean, plus noise with the
covariance of the real vectors. It keeps the real token vectors of its words.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from byheart.domain.records import Memory, Record, attached_id, derived_id
from byheart.embedding import Model
from byheart.embedding.calibration import centres
from byheart.search.arrays import to_bits, to_int8
from byheart.search.encodings import FORMAT, Encoding, Scheme, _digest
from byheart.search.passages import split_passages

BATCH = 2000
CLOSEST = 50
TOKENS = 40
NOISE = 0.5
"""Of the length of a real vector's distance from the mean."""
FIRST_DAY = datetime(2020, 1, 1, tzinfo=UTC)


@dataclass
class Passage:
    text: str
    word_starts: list[int]
    """The tokens that open a word, and then the number of tokens."""
    offsets: list[int]
    bits: np.ndarray

    def run(self, place: float, share: float) -> tuple[str, bytes]:
        words = len(self.word_starts) - 1
        length = min(words, round(share * TOKENS * words / len(self.bits)) + 1)
        first = int(place * (words - length + 1))
        text = self.text[self.offsets[first] : self.offsets[first + length]].strip()
        return text, self.bits[self.word_starts[first] : self.word_starts[first + length]].tobytes()


class Blender:
    def __init__(self, model: Model, texts: Sequence[str]) -> None:
        self._scheme, self._passages, vectors = Scheme.of(model), [], []
        for text in (one[slice(*span)] for one in texts for span in split_passages(one)):
            encoded = model.load().encode(text)
            starts = encoded.spans[:, 0].tolist()
            opening = [
                token
                for token, at in enumerate(starts)
                if not token or (at > starts[token - 1] and not text[at - 1 : at + 1].isalnum())
            ]
            offsets = [*(starts[token] for token in opening), len(text)]
            bits = to_bits(encoded.tokens, centres(model).token)
            self._passages.append(Passage(text, [*opening, len(starts)], offsets, bits))
            vectors.append(encoded.vector)
        self.real = np.array(vectors)
        self._mean = self.real.mean(axis=0)
        self._away = self.real - self._mean
        variances, axes = np.linalg.eigh(np.cov(self._away.T))
        self._noise = (axes * np.sqrt(variances.clip(0))).T.astype(np.float32) * NOISE
        self._closest = np.concatenate(
            [
                np.argpartition(-some @ self.real.T, CLOSEST)[:, :CLOSEST].copy()
                for some in np.array_split(self.real, 40)
            ]
        )

    def blend(self, batch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The parents, their shares and the unit vectors of a batch. The same on every run."""
        random = np.random.default_rng(batch)
        first, third = random.integers(len(self.real), size=(2, BATCH))
        second = self._closest[first, random.integers(CLOSEST, size=BATCH)]
        parents = np.stack([first, second, third], axis=1)
        shares = random.dirichlet([3, 2, 1], BATCH).astype(np.float32)
        away = np.einsum("np,npw->nw", shares, self._away[parents])
        away += random.standard_normal(away.shape, np.float32) @ self._noise
        away *= (np.linalg.norm(self._away[first], axis=1) / np.linalg.norm(away, axis=1))[:, None]
        vectors = away + self._mean
        return parents, shares, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def records(self, batch: int, space: str) -> Iterator[Record]:
        """Notes and encodings. One in 2 has the tag `half`, 1 in 20 `some`, 1 in 500 `few`."""
        parents, shares, vectors = self.blend(batch)
        random = np.random.default_rng([batch, 1])
        places, names = random.random((BATCH, 3)).tolist(), random.zipf(1.15, BATCH).tolist()
        for at, (three, parts) in enumerate(zip(parents.tolist(), shares.tolist(), strict=True)):
            runs = list(map(Passage.run, [self._passages[one] for one in three], places[at], parts))
            text = " ".join([*(text for text, _ in runs), f"job_{names[at]:x}"])[:1000]
            bits, number = b"".join(bits for _, bits in runs), batch * BATCH + at
            when = FIRST_DAY + timedelta(minutes=3 * number)
            steps = {"half": 2, "some": 20, "few": 500}
            tags = tuple(tag for tag, step in steps.items() if number % step == 0)
            note = Memory(
                content=text, created_at=when, updated_at=when, tags=tags, sequence=number + 1
            )
            width = vectors.shape[1]
            encoding = Encoding(
                format=FORMAT,
                model=self._scheme.model,
                centre=self._scheme.centre,
                text=_digest(text),
                width=width,
                passages=((0, len(text), len(bits) // -(-width // 8)),),
            )
            id, blob = note_id(space, number), to_int8(vectors[at]).tobytes() + bits
            yield Record.create(id, "memory", space, "me", note)
            yield Record.create(
                attached_id("encoding", id), "encoding", space, "me", encoding, blob
            )


def note_id(space: str, number: int) -> str:
    return derived_id("m", space, str(number))

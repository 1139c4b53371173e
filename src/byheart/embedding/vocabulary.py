"""The default model's tokenizer as a few flat arrays, which load at once.

The `tokenizers` library gives the same tokens, but builds its tables of 180,000 pieces anew in each
process. That is most of a cold start, and a quarter of the daemon's memory.
"""

import hashlib
import json
from bisect import bisect_left
from heapq import heappop, heappush
from pathlib import Path

import numpy as np
import regex
import safetensors.numpy
from xxhash import xxh3_64_intdigest

from byheart.embedding import catalog
from byheart.runtime.files import replacing

# A byte-level vocabulary spells a printable byte as itself, and the others from U+0100 on.
_UNPRINTABLE = [*range(33), *range(127, 161), 173]
_LETTER_OF_BYTE = {byte: 256 + number for number, byte in enumerate(_UNPRINTABLE)}
_BYTE_OF_LETTER = {letter: byte for byte, letter in _LETTER_OF_BYTE.items()}


class Vocabulary:
    """Byte-pair encoding in which each token has one merge, and a lower id merges first."""

    def __init__(self, path: Path) -> None:
        arrays = safetensors.numpy.load(path.read_bytes())
        # Indexing a memoryview gives a plain int, several times faster than an array does.
        self._hashes, self._ids, self._joints, self._starts = (
            arrays[name].data for name in ("hashes", "ids", "joints", "starts")
        )
        self._spellings = arrays["spellings"].tobytes()
        rules = json.loads(arrays["rules"].tobytes())
        self.opening: list[int] = rules["opening"]
        self.closing: list[int] = rules["closing"]
        self._added: dict[str, int] = rules["added"]
        self._around_added = regex.compile(r"(?<!\w)(\L<added>)(?!\w)", added=self._added)
        self._words = regex.compile(rules["word_pattern"])
        self._byte_ids = [self._find(bytes([byte])) for byte in range(256)]
        self._unknown_bytes = bytes(byte for byte, id in enumerate(self._byte_ids) if id < 0)

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        # Not `concurrent`: it would give up Python's lock at every word, and queue for it again.
        for number, part in enumerate(self._around_added.split(text, concurrent=False)):
            if number % 2:
                ids.append(self._added[part])
                continue
            for word in self._words.findall(part, concurrent=False):
                ids += self._encode_word(word)
        return ids

    def decode(self, ids: list[int]) -> str:
        return b"".join(map(self._spelling, ids)).decode(errors="replace")

    def pieces(self, ids: list[int]) -> list[str]:
        return [self._spelling(id).decode("latin-1").translate(_LETTER_OF_BYTE) for id in ids]

    def _spelling(self, id: int) -> bytes:
        return self._spellings[self._starts[id] : self._starts[id + 1]]

    def _find(self, spelling: bytes) -> int:
        """The token's id, or -1."""
        wanted = xxh3_64_intdigest(spelling)
        at = bisect_left(self._hashes, wanted)
        return self._ids[at] if at < len(self._hashes) and self._hashes[at] == wanted else -1

    def _encode_word(self, word: str) -> tuple[int, ...]:
        data = word.encode()
        if (whole := self._find(data)) >= 0:
            return (whole,)
        return self._merge(data.translate(None, self._unknown_bytes))

    def _merge(self, data: bytes) -> tuple[int, ...]:
        """Start from single bytes, and join the two neighbours that make the lowest id, in turn."""
        size = len(data)
        # These are indexed by the byte at which a token starts. A token that was joined has id -1.
        ids = [self._byte_ids[byte] for byte in data]
        ends, before = list(range(1, size + 1)), list(range(-1, size))
        merges: list[tuple[int, int, int, int]] = []

        def offer(start: int, joint: int) -> None:
            if start >= 0 and joint < size:
                id = self._find(data[start : ends[joint]])
                if id >= 0 and self._joints[id] == joint - start:
                    heappush(merges, (id, start, joint, ends[joint]))

        for joint in range(1, size):
            offer(joint - 1, joint)
        while merges:
            id, start, joint, end = heappop(merges)
            if ids[start] >= 0 and ends[start] == joint and ends[joint] == end:
                ids[start], ids[joint], ends[start], before[end] = id, -1, end, start
                offer(before[start], start)
                offer(start, end)
        return tuple(id for id in ids if id >= 0)


def compact(tokenizer: Path) -> bytes:
    """A vocabulary's file, from a `tokenizer.json` that has only its used merges."""
    described = json.loads(tokenizer.read_bytes())
    pieces: dict[str, int] = described["model"]["vocab"]
    added = {token["content"]: token["id"] for token in described["added_tokens"]}
    spellings = [
        piece.translate(_BYTE_OF_LETTER).encode("latin-1")
        for piece, _ in sorted((pieces | added).items(), key=lambda item: item[1])
    ]
    hashes = np.fromiter(map(xxh3_64_intdigest, spellings[: len(pieces)]), np.uint64)
    joints = np.zeros(len(pieces), np.uint8)  # the length of the first of a token's two parts
    for merge in described["model"]["merges"]:
        joints[pieces[merge.replace(" ", "")]] = merge.index(" ")
    opening, _, closing = described["post_processor"]["single"]
    plain = [token["content"] for token in described["added_tokens"] if not token["special"]]
    rules = {
        "opening": [added[opening["SpecialToken"]["id"]]],
        "closing": [added[closing["SpecialToken"]["id"]]],
        "added": {content: added[content] for content in plain},
        "word_pattern": described["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"],
    }
    return safetensors.numpy.save(
        {
            "hashes": np.sort(hashes),
            "ids": hashes.argsort().astype(np.int32),
            "joints": joints,
            "starts": np.cumsum([0, *map(len, spellings)], dtype=np.int32),
            "spellings": np.frombuffer(b"".join(spellings), np.uint8),
            "rules": np.frombuffer(json.dumps(rules).encode(), np.uint8),
        }
    )


def add_to(folder: Path) -> None:
    """Add the vocabulary to a model that lacks it. At every step the folder is whole."""
    if not _manifest_that_lacks_it(folder):
        return
    from filelock import FileLock

    with FileLock(catalog.lock_file(folder)):
        if not (manifest := _manifest_that_lacks_it(folder)):
            return  # another process got there first
        with replacing(folder / catalog.VOCABULARY, 0o666) as draft:
            draft.write_bytes(data := compact(folder / catalog.TOKENIZER))
        manifest.sizes[catalog.VOCABULARY] = len(data)
        manifest.sha256[catalog.VOCABULARY] = hashlib.sha256(data).hexdigest()
        with replacing(folder / catalog.MANIFEST, 0o666) as draft:
            draft.write_text(manifest.model_dump_json(indent=2), encoding="utf-8")


def _manifest_that_lacks_it(folder: Path) -> catalog.ModelManifest | None:
    manifest = catalog.whole_manifest(folder)
    return manifest if manifest and catalog.VOCABULARY not in manifest.sizes else None

"""What a model's folder holds, and the manifest that says that a fetched one is whole."""

import hashlib
import json
from collections.abc import Container
from pathlib import Path

from pydantic import BaseModel

from byheart.embedding.catalog import LAYOUT

MANIFEST = "byheart.json"
TOKENIZER = "tokenizer.json"
TOKEN_TABLE = "tokens.npy"
GRAPHS = ("onnx/model.onnx", "model.onnx")
CONFIGS = (
    "config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "sentence_bert_config.json",
    "tokenizer_config.json",
    "1_Pooling/config.json",
)
# A graph over 2 GB keeps its weights beside it.
WEIGHTS = tuple(graph + ending for graph in GRAPHS for ending in ("_data", ".data"))


NAMES = (*GRAPHS, *WEIGHTS, TOKENIZER, TOKEN_TABLE, *CONFIGS)


class Manifest(BaseModel):
    """Written last, so a folder without one is not a model."""

    layout: int
    fingerprint: str
    sizes: dict[str, int]
    sha256: dict[str, str]


def model_files(folder: Path) -> list[str]:
    """The files that decide the vectors."""
    return [name for name in NAMES if (folder / name).is_file()]


def describe(folder: Path, fingerprint: str | None = None) -> Manifest:
    """Unless a fingerprint is given, it follows from the contents."""
    digests = {name: sha256(folder / name) for name in model_files(folder)}
    return Manifest(
        layout=LAYOUT,
        fingerprint=fingerprint or hashlib.sha256(json.dumps(digests).encode()).hexdigest()[:32],
        sizes={name: (folder / name).stat().st_size for name in digests},
        sha256=digests,
    )


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def whole_manifest(folder: Path, verify: Container[str] = ()) -> Manifest | None:
    """The manifest, if every file has its size, and those in `verify` their contents."""
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_text(encoding="utf-8-sig"))
        whole = (
            manifest.layout == LAYOUT
            and all((folder / name).stat().st_size == size for name, size in manifest.sizes.items())
            and all(sha256(folder / n) == sum for n, sum in manifest.sha256.items() if n in verify)
        )
    except (OSError, ValueError):
        return None  # fetching mends it, or says why it cannot
    return manifest if whole else None

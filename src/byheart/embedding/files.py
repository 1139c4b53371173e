"""What a model's folder holds, and the manifest that says that a fetched one is whole."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ValidationError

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


class Manifest(BaseModel):
    """Written last, so a folder without one is not a model."""

    layout: int
    fingerprint: str
    sizes: dict[str, int]
    checksum: str


def model_files(folder: Path) -> list[str]:
    """The files that decide the vectors."""
    names = (*GRAPHS, *WEIGHTS, TOKENIZER, TOKEN_TABLE, *CONFIGS)
    return [name for name in names if (folder / name).is_file()]


def checksum(folder: Path, names: Iterable[str]) -> str:
    return hashlib.sha256("".join(sha256(folder / name) for name in names).encode()).hexdigest()[
        :32
    ]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_manifest(folder: Path, fingerprint: str | None) -> None:
    sizes = {name: (folder / name).stat().st_size for name in model_files(folder)}
    digest = checksum(folder, sizes)
    manifest = Manifest(
        layout=LAYOUT, fingerprint=fingerprint or digest, sizes=sizes, checksum=digest
    )
    (folder / MANIFEST).write_text(json.dumps(manifest.model_dump(), indent=2), encoding="utf-8")


def whole_manifest(folder: Path, *, verify: bool = False) -> Manifest | None:
    """The manifest, if every file that it lists has its size and, with `verify`, its contents."""
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        sizes = {name: (folder / name).stat().st_size for name in manifest.sizes}
        whole = manifest.layout == LAYOUT and sizes == manifest.sizes
        if whole and (not verify or checksum(folder, sizes) == manifest.checksum):
            return manifest
    except (OSError, ValidationError):
        pass  # unreadable is not whole; fetching says why, if it cannot mend it
    return None

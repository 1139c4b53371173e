"""The built-in models, pinned by revision and checksum, and the files that a model consists of."""

import hashlib
import json
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

# Raise when the files that `graph.py` writes can no longer be read by, or stand in for, older ones.
LAYOUT = 1


@dataclass(frozen=True)
class BuiltIn:
    repository: str
    revision: str
    sha256: dict[str, str]
    has_vocabulary: bool = False
    """Whether its tokenizer is of the kind that `vocabulary.py` reads."""

    @property
    def fingerprint(self) -> str:
        return f"{self.repository.partition('/')[2]}-{self.revision[:12]}"


EMBEDDERS = {
    "default": BuiltIn(
        "ibm-granite/granite-embedding-97m-multilingual-r2",
        "d0638e6c9b1f30388df3fd3187951b547c422883",
        {
            "model.safetensors": "f3ea88b230492811046145513710e76b4cc8c2ad49e8708da0e7247e548903be",
            "tokenizer.json": "4f2842d568e2724370aec203652a42ac783c7937f8347a1a2cc7506d71f1582f",
        },
        has_vocabulary=True,
    ),
    "minilm": BuiltIn(
        "sentence-transformers/all-MiniLM-L6-v2",
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        {
            "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
            "tokenizer.json": "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
        },
    ),
}
RERANKER = BuiltIn(
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    {
        "model.safetensors": "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae",
        "tokenizer.json": "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66",
    },
)
BY_REPOSITORY = {model.repository: model for model in (*EMBEDDERS.values(), RERANKER)}

MANIFEST = "byheart.json"
TOKENIZER = "tokenizer.json"
TOKEN_TABLE = "tokens.npy"
VOCABULARY = "vocabulary.safetensors"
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


NAMES = (*GRAPHS, *WEIGHTS, TOKENIZER, TOKEN_TABLE, VOCABULARY, *CONFIGS)


class ModelManifest(BaseModel):
    """The list of a model's files. It is written last, so a folder without one is incomplete."""

    layout: int
    fingerprint: str
    sizes: dict[str, int]
    sha256: dict[str, str]


def lock_file(folder: Path) -> Path:
    """Held by the process that changes the folder."""
    return folder.with_name(f".{folder.name}.lock")


def model_files(folder: Path) -> list[str]:
    """The files that decide the vectors."""
    return [name for name in NAMES if (folder / name).is_file()]


def describe(folder: Path, fingerprint: str | None = None) -> ModelManifest:
    """Make a folder's manifest. Unless a fingerprint is given, it follows from the contents."""
    digests = {name: sha256(folder / name) for name in model_files(folder)}
    return ModelManifest(
        layout=LAYOUT,
        fingerprint=fingerprint or hashlib.sha256(json.dumps(digests).encode()).hexdigest()[:32],
        sizes={name: (folder / name).stat().st_size for name in digests},
        sha256=digests,
    )


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def whole_manifest(folder: Path, verify: Container[str] = ()) -> ModelManifest | None:
    """The manifest, if every file has its size, and those in `verify` their contents."""
    try:
        manifest = ModelManifest.model_validate_json(
            (folder / MANIFEST).read_text(encoding="utf-8-sig")
        )
        whole = (
            manifest.layout == LAYOUT
            and all((folder / name).stat().st_size == size for name, size in manifest.sizes.items())
            and all(sha256(folder / n) == sum for n, sum in manifest.sha256.items() if n in verify)
        )
    except (OSError, ValueError):
        return None  # fetching repairs it, or says why it cannot
    return manifest if whole else None

"""How close the built-in models come to sentence-transformers on PyTorch, in float32.

    python benchmarks/fidelity.py DATA_FOLDER... --reference-python VENV/bin/python

Each folder holds `corpus.jsonl` and perhaps `queries.jsonl`. The reference runs in an environment
of its own, with `sentence-transformers` installed. Exits with 1 if any text is under the floor.
"""

import argparse
import hashlib
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from byheart.embedding import Model
from byheart.embedding.catalog import EMBEDDERS, BuiltIn
from byheart.settings import load_settings

FLOOR = 0.998
REFERENCE = """
import json, sys
import numpy, torch
from sentence_transformers import SentenceTransformer
repository, revision, target = sys.argv[1:]
model = SentenceTransformer(repository, revision=revision, model_kwargs={"dtype": torch.float32})
numpy.save(target, model.encode(json.load(sys.stdin), batch_size=1, normalize_embeddings=True))
"""


def sample(folders: list[Path], count: int) -> dict[str, list[str]]:
    """Seeded samples, each text cut to the 1,000 bytes of a passage."""
    samples = {}
    for folder in folders:
        for file, field in (("queries", "query"), ("corpus", "text")):
            if (path := folder / f"{file}.jsonl").exists():
                with path.open(encoding="utf-8-sig") as lines:
                    texts = [json.loads(line)[field] for line in lines if line.strip()]
                samples[f"{folder.name} {file}"] = [
                    text.encode()[:1000].decode(errors="ignore").strip()
                    for text in random.Random(0).sample(texts, min(count, len(texts)))
                ]
    return samples


def reference(python: str, model: BuiltIn, texts: list[str], cache: Path) -> np.ndarray:
    given = json.dumps(texts).encode()
    path = cache / f"{model.fingerprint}-{hashlib.sha256(given).hexdigest()[:16]}.npy"
    if not path.exists():
        command = [python, "-c", REFERENCE, model.repository, model.revision, str(path)]
        subprocess.run(command, input=given, check=True)
    return np.load(path)


def compare(name: str, samples: dict[str, list[str]], python: str, cache: Path) -> bool:
    model = Model(load_settings(model=name))
    model.fetch()
    encoder = model.load()
    texts = [text for group in samples.values() for text in group]
    expected = iter(reference(python, EMBEDDERS[name], texts, cache))
    lowest = 1.0
    for label, group in samples.items():
        pairs = [(encoder.encode(text), next(expected)) for text in group]
        # The reference cuts off what byheart runs in windows, so those texts cannot be compared.
        cosines = [
            float(ours.vector @ theirs)
            for ours, theirs in pairs
            if len(ours.ids) + 2 <= encoder.max_tokens
        ]
        lowest = min(lowest, *cosines)
        print(
            f"| {name} | {label} | {len(cosines)} of {len(group)} "
            f"| {np.mean(cosines):.4f} | {min(cosines):.4f} |"
        )
    return lowest >= FLOOR


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--reference-python", required=True)
    parser.add_argument("--count", type=int, default=40, help="texts from each file")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the reference's vectors")
    arguments = parser.parse_args()
    samples = sample(arguments.folders, arguments.count)
    if not samples:
        parser.error("no folder holds corpus.jsonl or queries.jsonl")
    print("| Model | Texts | Compared | Mean cosine | Lowest |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        cache = arguments.cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        passed = [compare(name, samples, arguments.reference_python, cache) for name in EMBEDDERS]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()

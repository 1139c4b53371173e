"""Download a model and make it ready to load: `python -m` this with a repository and a folder.

It runs as a process of its own. Progress goes to stderr, and the cause of a failure to stdout.
"""

import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock

from byheart.embedding import files
from byheart.embedding.catalog import BY_REPOSITORY, BuiltIn
from byheart.embedding.recipe import read_recipe

_ANSWER_SECONDS = 10


def prepare(repository: str, folder: Path) -> None:
    built_in = BY_REPOSITORY.get(repository)
    fingerprint = built_in.fingerprint if built_in else None
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        manifest = files.whole_manifest(folder, verify=True)
        if manifest and fingerprint in (None, manifest.fingerprint):
            return  # another process got there first
        if not (folder / files.MANIFEST).exists() and (folder / "model.safetensors").exists():
            raise ValueError(f"{folder} holds files from elsewhere; move them away")
        work = folder.with_name(f".{folder.name}.partial")
        downloaded, ready = work / "downloaded", work / "ready"
        names = _download(repository, built_in, downloaded)
        if ready.exists():
            shutil.rmtree(ready)
        ready.mkdir()
        if built_in:
            from byheart.embedding.build import build

            _check(built_in, downloaded)
            build(downloaded, ready)
            names = [name for name in names if name in files.CONFIGS]
        for name in names:
            (ready / name).parent.mkdir(exist_ok=True)
            (downloaded / name).rename(ready / name)
        read_recipe(ready)
        files.write_manifest(ready, fingerprint)
        _replace(folder, ready)
        shutil.rmtree(work)


def _download(repository: str, built_in: BuiltIn | None, target: Path) -> list[str]:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, model_info

    # One request without retries comes first, so that a machine that is offline says so at once.
    revision = built_in.revision if built_in else None
    info = model_info(repository, revision=revision, token=False, timeout=_ANSWER_SECONDS)
    offered = {file.rfilename for file in info.siblings or ()}
    if built_in:
        wanted = list(built_in.sha256)
    else:
        graph = next((name for name in files.GRAPHS if name in offered), None)
        if graph is None or files.TOKENIZER not in offered:
            raise ValueError("it does not ship onnx/model.onnx and tokenizer.json; choose another")
        wanted = [files.TOKENIZER, graph, *(name for name in files.WEIGHTS if name in offered)]
    names = [name for name in files.CONFIGS if name in offered] + wanted
    for name in names:
        hf_hub_download(
            repository, name, revision=revision or info.sha, local_dir=target, token=False
        )
    return names


def _check(built_in: BuiltIn, folder: Path) -> None:
    for name, expected in built_in.sha256.items():
        if files.sha256(folder / name) != expected:
            (folder / name).unlink()
            raise ValueError(f"{name} arrived with the wrong checksum")


def _replace(folder: Path, ready: Path) -> None:
    """Flush, then rename: after a power cut, the folder is whole or absent."""
    for name in (*files.model_files(ready), files.MANIFEST):
        with (ready / name).open("r+b") as file:
            os.fsync(file.fileno())
    if folder.exists():
        shutil.rmtree(folder)
    ready.rename(folder)


if __name__ == "__main__":
    try:
        prepare(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:  # noqa: BLE001 - the parent raises it as ModelUnavailable
        print(" ".join(str(error).split()) or type(error).__name__)
        sys.exit(1)

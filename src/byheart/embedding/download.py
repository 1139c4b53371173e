"""Download a model and make it ready to load: `python -m` this with a repository and a folder.

It runs as a process of its own. Progress goes to stderr, and the cause of a failure to stdout.
"""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

from filelock import FileLock

from byheart.embedding import catalog
from byheart.embedding.catalog import BY_REPOSITORY, BuiltIn
from byheart.embedding.encoder import read_recipe

_ANSWER_SECONDS = 10


def prepare(repository: str, folder: Path) -> None:
    built_in = BY_REPOSITORY.get(repository)
    fingerprint = built_in.fingerprint if built_in else None
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(catalog.lock_file(folder)):
        manifest = catalog.whole_manifest(folder, catalog.NAMES)
        if manifest and fingerprint in (None, manifest.fingerprint):
            return  # another process got there first
        _refuse_other_files(folder)
        work = folder.with_name(f".{folder.name}.partial")
        downloaded, ready = work / "downloaded", work / "ready"
        names = _download(repository, built_in, downloaded)
        if ready.exists():
            shutil.rmtree(ready)
        ready.mkdir()
        if built_in:
            from byheart.embedding.graphs import build
            from byheart.embedding.vocabulary import compact

            _check(built_in, downloaded)
            print("Building it for fast integer arithmetic, once.", file=sys.stderr)
            build(downloaded, ready)
            if built_in.has_vocabulary:
                (ready / catalog.VOCABULARY).write_bytes(compact(ready / catalog.TOKENIZER))
            names = [name for name in names if name in catalog.CONFIGS]
        for name in names:
            (ready / name).parent.mkdir(exist_ok=True)
            (downloaded / name).rename(ready / name)
        described = catalog.describe(ready, fingerprint).model_dump_json(indent=2)
        (ready / catalog.MANIFEST).write_text(described, encoding="utf-8")
        _replace(folder, ready)
        shutil.rmtree(work)


def _refuse_other_files(folder: Path) -> None:
    """The folder is about to be replaced, and may be one of the user's with the same name."""
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        written = name.removeprefix(".").removesuffix(".part")  # a crash may leave a draft
        ours = written in (*catalog.NAMES, catalog.MANIFEST) or path.name == ".DS_Store"
        if path.is_file() and not ours:
            raise ValueError(f"{path} is not part of it, and would be lost; move it away")


def _download(repository: str, built_in: BuiltIn | None, target: Path) -> list[str]:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_XET"] = "1"  # plain HTTPS: one client, and nothing kept elsewhere
    from huggingface_hub import hf_hub_download, model_info

    # One request without retries comes first, so that a machine that is offline says so at once.
    revision = built_in.revision if built_in else None
    info = model_info(repository, revision=revision, token=False, timeout=_ANSWER_SECONDS)
    offered = {file.rfilename for file in info.siblings or ()}
    if built_in:
        wanted = list(built_in.sha256)
    else:
        graph = next((name for name in catalog.GRAPHS if name in offered), None)
        if graph is None or catalog.TOKENIZER not in offered:
            raise ValueError("it does not ship onnx/model.onnx and tokenizer.json; choose another")
        wanted = [catalog.TOKENIZER, graph, *(name for name in catalog.WEIGHTS if name in offered)]
    print(f"Downloading {repository}.", file=sys.stderr)
    get = partial(
        hf_hub_download, repository, revision=revision or info.sha, local_dir=target, token=False
    )
    configs = [name for name in catalog.CONFIGS if name in offered]
    for name in configs:
        get(name)
    read_recipe(target)  # refuse an unusable model before its large files
    for name in wanted:
        get(name)
    return configs + wanted


def _check(built_in: BuiltIn, folder: Path) -> None:
    for name, expected in built_in.sha256.items():
        if catalog.sha256(folder / name) != expected:
            (folder / name).unlink()
            raise ValueError(f"{name} arrived with the wrong checksum")


def _replace(folder: Path, ready: Path) -> None:
    """Flush, then rename: after a power cut, the folder is whole or absent."""
    for name in (*catalog.model_files(ready), catalog.MANIFEST):
        with (ready / name).open("r+b") as file:
            os.fsync(file.fileno())
    if folder.exists():
        shutil.rmtree(folder)
    ready.rename(folder)


if __name__ == "__main__":
    try:
        prepare(sys.argv[1], Path(sys.argv[2]))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:  # noqa: BLE001 - the parent raises it as ModelUnavailable
        # The client words any refusal of a file as a lost connection; the cause has the status.
        cause = error.__cause__ if isinstance(error, FileNotFoundError) else None
        print(" ".join(str(cause or error).split()) or type(error).__name__)
        sys.exit(1)

"""A model's life: named in the settings, fetched once, loaded once."""

import os
import re
import sys
import threading
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from byheart.embedding import files
from byheart.embedding.catalog import BY_REPOSITORY, EMBEDDERS, RERANKER
from byheart.embedding.encoder import Encoder
from byheart.embedding.scorer import Scorer
from byheart.errors import ModelUnavailable
from byheart.settings import Settings

Loaded = TypeVar("Loaded")

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")


class _Fetchable(ABC, Generic[Loaded]):
    def __init__(self, settings: Settings, name: str, repository: str | None, command: str) -> None:
        self.name = name
        self.repository = repository
        """Its name on the hub. None for a folder of the user's own, which is never written."""
        self.folder = (
            settings.models / name.replace("/", "--")
            if repository
            else Path(os.path.expanduser(name)).absolute()  # noqa: PTH111 - pathlib's can raise
        )
        self._built_in = BY_REPOSITORY.get(repository or "")
        self._threads = settings.threads
        self._command = command
        self._lock = threading.Lock()
        self._loaded: Loaded | None = None

    @abstractmethod
    def _open(self) -> Loaded: ...

    @property
    def on_disk(self) -> bool:
        if self.repository is None and not (self.folder / files.MANIFEST).exists():
            found = files.model_files(self.folder)
            return files.TOKENIZER in found and any(graph in found for graph in files.GRAPHS)
        return self._is_whole(verify=False)

    @property
    def loaded(self) -> bool:
        return self._loaded is not None

    def fetch(self, *, progress: bool = True, verify: bool = False) -> None:
        """Download and build the model if it is missing. `verify` also reads every byte."""
        if self.repository is None:
            self._require_on_disk()
        elif not self._is_whole(verify=verify):
            self._prepare(self.repository, progress)

    def load(self) -> Loaded:
        """Load from disk, once. Never downloads."""
        with self._lock:
            if self._loaded is None:
                self._require_on_disk()
                try:
                    self._loaded = self._open()
                except Exception as error:  # the runtime's errors have no narrower base
                    step = (
                        f"If it is damaged, `{self._command}` replaces it."
                        if self.repository
                        else "Repair the folder, or set `model` to another."
                    )
                    raise ModelUnavailable(
                        f"Cannot load the model in {self.folder}: {str(error).rstrip('.')}. {step}"
                    ) from error
            return self._loaded

    def _is_whole(self, *, verify: bool) -> bool:
        manifest = files.whole_manifest(self.folder, verify=verify)
        if manifest is None:
            return False
        return self._built_in is None or manifest.fingerprint == self._built_in.fingerprint

    def _require_on_disk(self) -> None:
        if self.on_disk:
            return
        if self.repository is None:
            raise ModelUnavailable(
                f"{self.folder} is not a whole model: it needs tokenizer.json and onnx/model.onnx."
                " Set `model` to such a folder, to a name on the hub, or to `default`."
            )
        state = "is damaged or out of date" if os.path.exists(self.folder) else "is not yet"  # noqa: PTH110
        raise ModelUnavailable(
            f"The model `{self.name}` {state} in {self.folder}. Run `{self._command}`."
        )

    def _prepare(self, repository: str, progress: bool) -> None:
        import subprocess

        # Another process, so that this one keeps neither the build's memory nor a network client.
        module = "byheart.embedding.prepare"
        result = subprocess.run(
            [sys.executable, "-P", "-X", "utf8", "-m", module, repository, self.folder],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if progress else subprocess.DEVNULL,
            encoding="utf-8",
            errors="replace",
        )
        if result.returncode:
            cause = result.stdout.strip() or f"it stopped with status {result.returncode}"
            raise ModelUnavailable(
                f"Cannot fetch the model `{self.name}`: {cause.rstrip('.')}. Run `{self._command}`"
                f" to try again, or copy the folder {self.folder} from a machine that has it."
            )


class Model(_Fetchable[Encoder]):
    """The embedding model that the settings name."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, *_resolve(settings.model), command="byheart model fetch")

    @cached_property
    def fingerprint(self) -> str:
        """Vectors are comparable only if their models' fingerprints are equal."""
        if self._built_in:
            return self._built_in.fingerprint
        self._require_on_disk()
        if manifest := files.whole_manifest(self.folder):
            return manifest.fingerprint
        try:
            return files.checksum(self.folder, files.model_files(self.folder))
        except OSError as error:
            raise ModelUnavailable(f"Cannot read the model: {error}. Check its folder.") from error

    def _open(self) -> Encoder:
        return Encoder(self.folder, self._threads)


class Reranker(_Fetchable[Scorer]):
    """The cross-encoder that reads a query and a passage together."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(
            settings, "reranker", RERANKER.repository, command="byheart model fetch --reranker"
        )

    def _open(self) -> Scorer:
        return Scorer(self.folder, self._threads)


def _resolve(given: str) -> tuple[str, str | None]:
    """The model's name, and its repository unless it is a folder."""
    repository = given if "/" in given else f"sentence-transformers/{given}"
    for name, model in EMBEDDERS.items():
        if given.lower() == name or repository.lower() == model.repository.lower():
            return name, model.repository
    if not _HUB_NAME.fullmatch(given) or Path(given, files.TOKENIZER).is_file():
        return given, None
    return repository, repository

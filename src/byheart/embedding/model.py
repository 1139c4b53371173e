"""The embedding model and the reranker: finding, downloading and loading them."""

# ruff: noqa: PTH110, PTH111, PTH113 - pathlib raises where a name or a folder is unusable

import logging
import os
import re
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from byheart.embedding import catalog
from byheart.embedding.catalog import BY_REPOSITORY, EMBEDDERS, RERANKER
from byheart.embedding.encoder import Encoder, Scorer
from byheart.errors import ModelUnavailable
from byheart.runtime.system import return_freed_memory, usable_cores
from byheart.settings import Settings

log = logging.getLogger(__name__)

Loaded = TypeVar("Loaded")
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_MOST_THREADS = 4
"""For one text by default. Its matrices are too small to share out further."""
_LARGEST_POOL = 8
"""Past this many, they would mostly wait for each other's Python."""
_WORTH_A_POOL = 64

# Loading checks what it reads anyway. The token table is large, and is read only in part.
_READ_ON_LOAD = set(catalog.NAMES) - {catalog.TOKEN_TABLE}
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")


class _Fetchable(ABC, Generic[Loaded]):
    """A model in a folder, which is downloaded on request and loaded once."""

    def __init__(self, settings: Settings, name: str, repository: str | None, command: str) -> None:
        self.name = name
        self.repository = repository
        """Its name on the hub. None for a folder of the user's own, which is never written."""
        self.folder = (
            settings.models / name.replace("/", "--")
            if repository
            else Path(os.path.expanduser(name)).absolute()
        )
        self._built_in = BY_REPOSITORY.get(repository or "")
        self._threads = settings.threads or min(usable_cores(), _MOST_THREADS)
        self._mirror = {"HF_ENDPOINT": settings.model_mirror} if settings.model_mirror else {}
        self.fetch_command = command
        self._lock = threading.Lock()
        self._loaded: Loaded | None = None

    @abstractmethod
    def _open(self) -> Loaded: ...

    @property
    def on_disk(self) -> bool:
        return self.loaded or self._is_whole()  # asked on every request, so quick once loaded

    @property
    def loaded(self) -> bool:
        return self._loaded is not None

    def fetch(self, *, progress: bool = True, verify: bool = False) -> None:
        """Download and build the model if it is missing. `verify` also reads every byte."""
        checked = catalog.NAMES if verify else ()
        if self.repository is None:
            self._require_whole(checked)
        elif not self._is_whole(checked):
            self._prepare(self.repository, progress)

    def load(self) -> Loaded:
        """Load from disk, once. Never downloads."""
        with self._lock:
            if self._loaded is None:
                self._require_whole(_READ_ON_LOAD)
                self._add_vocabulary()
                try:
                    self._loaded = self._open()
                except Exception as error:  # the runtime's errors have no narrower base
                    step = (
                        f"If it is damaged, `{self.fetch_command}` replaces it."
                        if self.repository
                        else "Repair the folder, or set `model` to another."
                    )
                    raise ModelUnavailable(
                        f"Cannot load the model in {self.folder}: {str(error).rstrip('.')}. {step}"
                    ) from error
            return self._loaded

    def _add_vocabulary(self) -> None:
        """Give one to a folder that was prepared without. That takes about as long as one load."""
        if self._built_in and self._built_in.has_vocabulary:
            from byheart.embedding.vocabulary import add_to

            try:
                add_to(self.folder)
            except OSError as error:  # it may be read-only, and gives the same tokens as it is
                log.info("The model in %s stays slow to load: %s", self.folder, error)

    def _is_whole(self, verify: Container[str] = ()) -> bool:
        if self.repository is None:
            try:
                found = catalog.model_files(self.folder)
            except OSError:
                return False
            if catalog.TOKEN_TABLE not in found:  # not a copy of a built model, so no manifest
                return catalog.TOKENIZER in found and any(
                    graph in found for graph in catalog.GRAPHS
                )
        manifest = catalog.whole_manifest(self.folder, verify)
        if manifest is None:
            return False
        return self._built_in is None or manifest.fingerprint == self._built_in.fingerprint

    def _require_whole(self, verify: Container[str] = ()) -> None:
        if self._is_whole(verify):
            return
        if self.repository is None:
            raise ModelUnavailable(
                f"{self.folder} is not a whole, readable model. Set `model` to a folder with"
                " tokenizer.json and onnx/model.onnx, to a name on the hub, or to `default`."
            )
        state = "is damaged or out of date" if os.path.exists(self.folder) else "is not yet"
        raise ModelUnavailable(
            f"The model `{self.name}` {state} in {self.folder}. Run `{self.fetch_command}`."
        )

    def _prepare(self, repository: str, progress: bool) -> None:
        import subprocess

        # Another process, so that this one keeps neither the build's memory nor a network client.
        module = "byheart.embedding.download"
        result = subprocess.run(
            [sys.executable, "-P", "-X", "utf8", "-m", module, repository, self.folder],
            # More threads are slower on a busy machine.
            env=os.environ | self._mirror | {"OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if progress else subprocess.DEVNULL,
            encoding="utf-8",
            errors="replace",
        )
        if result.returncode:
            cause = result.stdout.strip() or f"it stopped with status {result.returncode}"
            raise ModelUnavailable(
                f"Cannot fetch the model `{self.name}`: {cause.rstrip('.')}."
                f" Run `{self.fetch_command}` to try again, or copy the folder {self.folder}"
                " from a machine that has it."
            )


class Model(_Fetchable[Encoder]):
    """The embedding model that the settings name."""

    def __init__(self, settings: Settings) -> None:
        name, repository = _resolve(settings.model)
        super().__init__(settings, name, repository, command=f"byheart model fetch {name}")
        self.is_latin_only = name == "minilm"

    @cached_property
    def fingerprint(self) -> str:
        """Vectors are comparable only if their models' fingerprints are equal."""
        if self._built_in:
            return self._built_in.fingerprint
        self._require_whole()
        if manifest := catalog.whole_manifest(self.folder):
            return manifest.fingerprint
        try:
            return catalog.describe(self.folder).fingerprint
        except OSError as error:
            raise ModelUnavailable(f"Cannot read the model: {error}. Check its folder.") from error

    @contextmanager
    def mapping(self, count: int, *, is_awaited: bool = False) -> Iterator[Map]:
        """A `map` for `count` jobs that run the model. Many run side by side, one on each core."""
        if count < _WORTH_A_POOL:
            yield map
            return
        pool = self.load().open_pool(min(usable_cores(), _LARGEST_POOL), is_awaited=is_awaited)
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
            del pool
            return_freed_memory()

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
    if not _HUB_NAME.fullmatch(given) or os.path.isfile(Path(given, catalog.TOKENIZER)):
        return given, None
    return repository, repository

"""Reads settings from environment variables and env files."""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from byheart.errors import InvalidInput
from byheart.relay.home import PATH_SETTINGS, is_relative_path
from byheart.relay.variables import ALIASES, FILE_ONLY_ALIASES
from byheart.settings.fields import Settings

_MISTYPED = re.compile(
    r"(?!.*://)\s*(?:(?:postgres(?:ql)?|rediss?|mongodb(?:\+srv)?|chroma|https?)(?::|//)"
    r"|[^/\\@]*:[^/\\]*@|(?:.*[\s;])?(?:host|password)=)",
    re.IGNORECASE,
)
"""A URL that lacks its scheme or a slash, or a driver's `host=... password=...`."""


def refuse_mistyped_url(store: str, origin: str) -> None:
    """Refuse a mistyped URL.

    As a path it would make a new, empty store, with the password in its name.
    """
    if _MISTYPED.match(store):
        raise InvalidInput(
            f"The store in {origin} looks like the address of a database, but is not a URL. "
            "Write it as SCHEME://USER:PASSWORD@HOST:PORT/DATABASE."
        )


@dataclass
class Layer:
    """The values that one source of settings gives."""

    folder: str = ""
    """What its relative paths start from. Empty for the current folder."""
    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    """Its keys that have no effect."""

    def set(self, setting: str, value: Any, origin: str) -> None:
        """A relative path is made absolute, so that it names one place from every project."""
        if setting == "store":
            refuse_mistyped_url(str(value), origin)
        if setting == "folders" and isinstance(value, dict):
            value = {
                self._make_absolute(setting, folder): policy for folder, policy in value.items()
            }
        elif setting in PATH_SETTINGS:
            value = self._make_absolute(setting, value)
        self.values[setting], self.origins[setting] = value, origin

    def _make_absolute(self, setting: str, value: Any) -> Any:
        if isinstance(value, str) and is_relative_path(setting, value):
            return os.path.abspath(os.path.join(self.folder, value))  # noqa: PTH100, PTH118
        return value


OWN = {f"BYHEART_{name.upper()}": name for name in Settings.model_fields}
_UNEXPANDED = re.compile(r"\$\{|^\$\w")


def from_environment(variables: Mapping[str, str]) -> Layer:
    layer = Layer()
    for name, setting in (ALIASES | OWN).items():
        if value := variables.get(name):
            layer.set(setting, value, name)
    return layer


def from_env_file(path: Path, text: str) -> Layer:
    """Variables that are not byheart's are passed over: the file may be an application's too."""
    variables, layer = _parse_env_file(path, text), Layer(str(path.parent))
    for name, setting in (FILE_ONLY_ALIASES | ALIASES | OWN).items():
        if not (value := variables.get(name)):
            continue
        if setting in PATH_SETTINGS and _UNEXPANDED.search(value):
            raise InvalidInput(
                f"{name} in {path} holds a variable, which is not expanded. Write it out in full."
            )
        if FILE_ONLY_ALIASES.get(name) == "store":
            value = _store_address(path, variables)
        layer.set(setting, value, f"{name} in {path}")
    layer.unused = [name for name in variables if name.startswith("BYHEART_") and name not in OWN]
    return layer


def _parse_env_file(path: Path, text: str) -> dict[str, str]:
    from dotenv.parser import parse_stream

    variables = {}
    for binding in parse_stream(io.StringIO(text)):
        spelled = binding.original.string
        if binding.error:
            line = binding.original.line + spelled[: -len(spelled.lstrip())].count("\n")
            raise InvalidInput(f"Cannot read line {line} of {path}. Write it as NAME=value.")
        if binding.key and binding.value:
            variables[binding.key] = binding.value
    return variables


def _store_address(path: Path, variables: Mapping[str, str]) -> str:
    backend = variables.get("MEMORY_BACKEND", "").casefold()
    if not backend and (folder := variables.get("AIVM_DB_DIR")):
        return f"{folder}/byheart.db"  # `memory.db` there is AIVectorMemory's own
    if backend == "chromadb":
        return "chroma://localhost:8000"
    if backend not in ("", "mongo"):
        raise InvalidInput(f"MEMORY_BACKEND in {path} must be mongo or chromadb. Correct it.")
    url = variables.get("MONGO_CONNECTION_STRING", "localhost:27017")
    url = url if "://" in url else f"mongodb://{url}"
    # The path of a MongoDB URL is also where the login is checked, so it is left as it is.
    names = {
        "database": variables.get("MONGO_DATABASE", "mcp"),
        "collection": variables.get("MONGO_COLLECTION", "tapes"),
    }
    return f"{url}#{urlencode(names, quote_via=quote)}"

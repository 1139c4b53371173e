"""Reads the settings from every source, and remembers where each came from."""

import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from byheart import limits
from byheart.errors import InvalidInput
from byheart.relay.home import config_file, home_folder
from byheart.runtime.files import expand_home
from byheart.settings.aimem import from_yaml
from byheart.settings.fields import Settings
from byheart.settings.sources import Layer, from_env_file, from_environment
from byheart.text.validation import describe_problem


@dataclass(frozen=True, slots=True)
class LoadedSettings:
    """The settings, with where each was set."""

    settings: Settings
    origins: dict[str, str]
    """For each setting that is not at its default."""
    notices: list[str]


def load_settings(**overrides: Any) -> Settings:
    """Read the settings. Overrides that are not None win over the environment and the files."""
    return settings_under(dict(os.environ), **overrides)


def settings_under(variables: dict[str, str], /, **overrides: Any) -> Settings:
    """The settings of a process that has these environment variables."""
    return read_settings(variables, **overrides).settings


def read_settings(variables: dict[str, str], /, **overrides: Any) -> LoadedSettings:
    home = home_folder(variables)
    values: dict[str, Any] = {"home": home}
    origins: dict[str, str] = {}
    unused: list[str] = []
    for layer in _layers(home, variables, overrides):
        for name, value in layer.values.items():
            # A second file adds to `folders`, so that a folder that is off stays off.
            adds = layer.folder and isinstance(value, dict) and isinstance(values.get(name), dict)
            values[name] = values[name] | value if adds else value
        origins |= layer.origins
        unused += layer.unused
    try:
        settings = Settings(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        cause = f"The setting {describe_problem(problem)}"
        if problem["type"] == "extra_forbidden":
            cause = f"There is no setting `{name}`."
        raise InvalidInput(f"{cause} Correct it in {origins[name]}.") from None
    notice = (
        f"These settings have no effect (docs/reference/settings.md says why): {', '.join(unused)}."
    )
    return LoadedSettings(settings, origins, [notice] if unused else [])


def _layers(home: str, variables: dict[str, str], overrides: dict[str, Any]) -> list[Layer]:
    """The sources of settings. Each wins over those before it."""
    layers = []
    if os.path.exists(own := config_file(home)):  # noqa: PTH110 (never raises)
        layers.append(_read(own, _from_toml))
    if config := variables.get("BYHEART_CONFIG"):
        is_yaml = config.casefold().endswith((".yaml", ".yml"))
        layers.append(_read(config, from_yaml if is_yaml else _from_toml))
    if env_file := variables.get("BYHEART_ENV_FILE"):
        layers.append(_read(env_file, from_env_file))
    given = Layer()
    for name, value in overrides.items():
        if value is not None:
            given.set(name, value, "the call")
    return [*layers, from_environment(variables), given]


def _read(name: str, reader: Callable[[Path, str], Layer]) -> Layer:
    path = expand_home(name).absolute()
    try:
        if not path.is_file():
            raise InvalidInput(f"There is no settings file {path}. Correct its path.")
        if path.stat().st_size > limits.MEMORY_BYTES:
            raise InvalidInput(f"{path} is past the limit of 1 MB. Name a settings file.")
        text = path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InvalidInput(f"Cannot read {path} as UTF-8: {error}. Correct it.") from None
    return reader(path, text)


def _from_toml(path: Path, text: str) -> Layer:
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"Cannot read {path} as UTF-8 TOML: {error}. Correct it.") from None
    layer = Layer(str(path.parent))
    for name, value in values.items():
        if name == "home":  # the file is found through it
            layer.unused.append(name)
        else:
            layer.set(name, value, str(path))
    return layer

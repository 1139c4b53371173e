"""Reads the settings: `config.toml`, then `BYHEART_*` variables over it."""

import os
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from byheart.errors import InvalidInput
from byheart.relay.home import PATH_SETTINGS, config_file, home_folder, is_relative_path
from byheart.settings.fields import Settings


def load_settings(**overrides: Any) -> Settings:
    """Read the settings. Overrides that are not None win over the environment and the file."""
    from_environment = {
        name: value
        for name in Settings.model_fields
        if (value := os.environ.get(f"BYHEART_{name.upper()}"))
    }
    given = {name: value for name, value in overrides.items() if value is not None}
    chosen = _from_folder(Path.cwd, {**from_environment, **given})
    try:
        return Settings(**{**_read_config(), "home": home_folder(), **chosen})
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        where = f"BYHEART_{name.upper()}" if name in from_environment else config_file()
        raise InvalidInput(f"Setting `{name}`: {problem['msg']}. Correct it in {where}.") from None


def _from_folder(base: Callable[[], Path], values: dict[str, Any]) -> dict[str, Any]:
    """Make relative paths absolute, so that they name one place from every project."""
    for name in PATH_SETTINGS:
        if isinstance(value := values.get(name), str) and is_relative_path(name, value):
            values[name] = str(base() / value)
    return values


def _read_config() -> dict[str, Any]:
    path = Path(config_file())
    try:
        return _from_folder(lambda: path.parent, tomllib.loads(path.read_text("utf-8-sig")))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise InvalidInput(f"Cannot read {path} as UTF-8 TOML: {error}. Correct it.") from None

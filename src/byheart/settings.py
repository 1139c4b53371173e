"""Every setting, read in one place: `config.toml`, then `BYHEART_*` variables over it."""

import os
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from byheart.errors import InvalidInput
from byheart.relay.home import PATH_SETTINGS, config_file, home_folder, is_relative_path

Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Policy = Literal["on", "no-capture", "confined", "off"]


class Settings(BaseModel):
    """A key of `config.toml` is also the variable `BYHEART_` and its name in capitals."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True)

    home: Folder = Field(description="The folder that holds data and `config.toml`.")
    store: str = Field(
        default_factory=lambda fields: str(fields["home"] / "memory.db"),
        description="The SQLite file. Default: `memory.db` in the home folder.",
    )
    models: Folder = Field(
        default_factory=lambda fields: fields["home"] / "models",
        description="The folder that holds models. Default: `models` in the home folder.",
    )
    model: str = Field(
        "default",
        description="`default`, `minilm`, or the name or folder of a sentence-transformers model.",
    )
    threads: int = Field(1, ge=1, le=256, description="Threads for one run of the model.")
    owner: str = Field(
        "me", min_length=1, description="Whose user scope and episodes these are in a shared store."
    )
    duplicate_threshold: float = Field(
        0.95, ge=0, le=1, description="The cosine above which a mere rewording counts as a repeat."
    )
    folders: dict[Folder, Policy] = Field(
        {}, description="A policy for each of these folders and all below them."
    )
    idle_seconds: float = Field(
        600, gt=0, description="How long the resident process stays without a client."
    )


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

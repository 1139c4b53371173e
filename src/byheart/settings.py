"""Every setting, read in one place: `config.toml`, then `BYHEART_*` variables over it."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from byheart.errors import InvalidInput
from byheart.relay.home import config_file, home_folder

Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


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


def load_settings(**overrides: Any) -> Settings:
    """Read the settings. Overrides that are not None win over the environment and the file."""
    from_environment = {
        name: value
        for name in Settings.model_fields
        if (value := os.environ.get(f"BYHEART_{name.upper()}"))
    }
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        return Settings(**{**_read_config(), **from_environment, "home": home_folder(), **given})
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        where = f"BYHEART_{name.upper()}" if name in from_environment else config_file()
        raise InvalidInput(f"Setting `{name}`: {problem['msg']}. Correct it in {where}.") from None


def _read_config() -> dict[str, Any]:
    path = Path(config_file())
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise InvalidInput(f"Cannot read {path} as UTF-8 TOML: {error}. Correct it.") from None

"""Every setting, read in one place: `config.toml`, then `BYHEART_*` variables over it."""

import os
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from byheart.errors import InvalidInput
from byheart.relay.home import PATH_SETTINGS, config_file, home_folder, is_relative_path

Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Policy = Literal["on", "no-capture", "confined", "off"]

_TIME = r"([01]?\d|2[0-3]):[0-5]\d"
_WEEKDAY = "(MON|TUE|WED|THU|FRI|SAT|SUN)"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
_DATE = rf"(0?[1-9]|1[0-2])-{_DAY}"


def _schedule(pattern: str, example: str) -> AfterValidator:
    def tidy(text: str) -> str:
        spelled = " ".join(text.upper().split())
        if spelled == "DISABLED":
            return "disabled"
        if not re.fullmatch(pattern, spelled):
            raise ValueError(f"should be like `{example}`, or `disabled`")
        return spelled

    return AfterValidator(tidy)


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
    consolidation_enabled: bool = Field(True, description="Whether the schedules below run.")
    schedule_daily: Annotated[str, _schedule(_TIME, "02:00")] = Field(
        "02:00", description="A local time, or `disabled`, as for each schedule."
    )
    schedule_weekly: Annotated[str, _schedule(f"{_WEEKDAY} {_TIME}", "SUN 03:00")] = Field(
        "SUN 03:00", description="A day of the week, and a time."
    )
    schedule_monthly: Annotated[str, _schedule(f"{_DAY} {_TIME}", "01 04:00")] = Field(
        "01 04:00", description="A day of the month, and a time."
    )
    schedule_quarterly: Annotated[str, _schedule(f"{_DATE} {_TIME}", "01-15 05:00")] = Field(
        "disabled", description="`MM-DD HH:MM`: that day of January, April, July and October."
    )
    schedule_yearly: Annotated[str, _schedule(f"{_DATE} {_TIME}", "12-31 06:00")] = Field(
        "disabled", description="`MM-DD HH:MM`."
    )
    schedule_delay_seconds: float = Field(
        60, ge=0, le=3600, description="How long after its start the resident makes up missed runs."
    )
    decay_enabled: bool = Field(True, description="Whether runs score, replay and prune links.")
    retention_critical: float = Field(365, gt=0, description="Days, for the tag `critical`.")
    retention_reference: float = Field(180, gt=0, description="Days, for the tag `reference`.")
    retention_standard: float = Field(30, gt=0, description="Days, for most memories.")
    retention_temporary: float = Field(7, gt=0, description="Days, for the tag `temporary`.")
    associations_enabled: bool = Field(True, description="Whether runs link related notes.")
    association_min_similarity: float = Field(
        0.3, ge=0, le=1, description="The least calibrated similarity of a pair to link."
    )
    association_max_similarity: float = Field(
        0.7, ge=0, le=1, description="The greatest calibrated similarity of a pair to link."
    )
    association_max_pairs: int = Field(100, ge=0, description="New links a run, in each project.")
    clustering_enabled: bool = Field(True, description="Whether runs look for clusters.")
    clustering_min_size: int = Field(5, ge=2, le=1000, description="Notes in the least cluster.")
    clustering_algorithm: Literal["dbscan", "hierarchical", "simple"] = Field(
        "dbscan", description="How clusters are found."
    )
    compression_enabled: bool = Field(True, description="Whether runs summarise clusters.")
    compression_max_length: int = Field(
        500, ge=100, le=10_000, description="Characters in a summary."
    )
    compression_preserve_originals: bool = Field(
        True, description="If false, the notes of a summary are archived, unless protected."
    )
    forgetting_enabled: bool = Field(True, description="Whether runs archive anything.")
    full_forgetting: bool = Field(
        False, description="Archive any spent note, not only episodes, superseded and temporary."
    )
    forgetting_relevance_threshold: float = Field(
        0.1, ge=0, description="A memory is spent below this relevance, if it is also idle."
    )
    forgetting_access_threshold: float = Field(
        90, ge=0, description="Days without a use or a change that make a memory idle."
    )
    consolidation_archive_path: Folder | None = Field(
        None, description="A folder for a log of what runs archive: ids and reasons, no text."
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

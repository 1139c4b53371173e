"""Every setting, with its default and its meaning."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
)

from byheart.locales import Language, language_named
from byheart.runtime.files import expand_home

UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = re.compile(r"(?<!\d)(\d+(?:\.\d+)?) *(ms|[dhms]) *", re.I)


def _parse_duration(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not value.strip() or _PART.sub("", value.strip()):
        raise ValueError("must be a time with its unit, such as 90s, 10m, 24h or 7d")
    return sum(float(count) * UNIT_SECONDS[unit.lower()] for count, unit in _PART.findall(value))


def _parse_names(value: object) -> object:
    if not isinstance(value, str):
        return value
    return tuple(filter(None, map(str.strip, value.split(","))))


Duration = Annotated[timedelta, Field(ge=timedelta(0)), BeforeValidator(_parse_duration)]
Names = Annotated[tuple[str, ...], BeforeValidator(_parse_names)]
"""A list, which a variable gives with commas."""


def format_value(value: object) -> str:
    """A setting's value as a variable would give it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, ByteSize) and value % 1000 == 0:
        return f"{value / 1_000_000:.15g}MB"
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
        unit = next((unit for unit in "hm" if seconds % UNIT_SECONDS[unit] == 0), "s")
        return f"{seconds / UNIT_SECONDS[unit]:.15g}{unit}"
    if isinstance(value, dict):
        return ",".join(f"{key}={item}" for key, item in value.items())
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return "" if value is None else str(value)


Folder = Annotated[Path, AfterValidator(lambda path: expand_home(path).absolute())]
Policy = Literal["on", "no-capture", "confined", "off"]

_TIME = r"([01]?\d|2[0-3]):[0-5]\d"
_WEEKDAY = "(MON|TUE|WED|THU|FRI|SAT|SUN)"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
_DATE = rf"(0?[1-9]|1[0-2])-{_DAY}"


def _schedule(pattern: str, example: str) -> AfterValidator:
    def normalise(text: str) -> str:
        spelled = " ".join(text.upper().split())
        if spelled == "DISABLED":
            return "disabled"
        if not re.fullmatch(pattern, spelled):
            raise ValueError(f"must be like `{example}`, or `disabled`")
        return spelled

    return AfterValidator(normalise)


def _parse_language(name: object) -> object:
    return language_named(str(name)) or name


def is_postgres(store: str) -> bool:
    return store.casefold().startswith(("postgresql://", "postgres://"))


def _check_index(index: str, given: ValidationInfo) -> str:
    if index == "postgres" and not is_postgres(given.data.get("store", "")):
        raise ValueError("can be `postgres` only if `store` is a `postgresql://` URL")
    return index


class _Group(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True, defer_build=True)


class MainSettings(_Group):
    """Where memory is kept, which model searches it, and what agents are told."""

    home: Folder = Field(description="The folder that holds data and `config.toml`.")
    store: str = Field(
        default_factory=lambda fields: str(fields["home"] / "memory.db"),
        description="A SQLite file, or a [database's URL](databases.md). Default: `memory.db` in "
        "the home folder.",
        repr=False,  # a URL may hold a password
    )
    store_token: SecretStr | None = Field(
        None, description="The token, where `store` is the URL of a `byheart serve`."
    )
    index: Annotated[Literal["local", "postgres"], AfterValidator(_check_index)] = Field(
        "local", description="`postgres` keeps the search index in a PostgreSQL store's database."
    )
    models: Folder = Field(
        default_factory=lambda fields: fields["home"] / "models",
        description="The folder that holds models. Default: `models` in the home folder.",
    )
    model: str = Field(
        "default",
        description="`default`, `minilm`, or the name or folder of a sentence-transformers model.",
    )
    model_mirror: str | None = Field(
        None, description="A mirror of huggingface.co to download models from."
    )
    threads: int | None = Field(
        None,
        ge=1,
        le=256,
        description="Threads for one run of the model. By default one for each core, up to four.",
    )
    owner: str = Field(
        "me",
        min_length=1,
        description="Whose user scope and episodes these are. In a database, `me` stands for a "
        "name made for this home folder.",
    )
    share_episodes: bool = Field(
        False, description="Keep your episodes in the database too, for your other machines."
    )
    duplicate_threshold: float = Field(
        0.95, ge=0, le=1, description="The cosine above which a mere rewording counts as a repeat."
    )
    folders: dict[Folder, Policy | tuple[Policy, ...]] = Field(
        {}, description="A policy, or a list of them, for each of these folders and all below them."
    )
    language: Annotated[Language | None, BeforeValidator(_parse_language)] = Field(
        None,
        description="The language of what agents are told: `en`, `zh-CN`, `zh-TW`, "
        "`es`, `de`, `fr` or `ja`. Unset, installed rules keep theirs, and the rest is English.",
    )
    briefing_tokens: int = Field(
        1500, ge=200, le=3000, description="The budget of the briefing that starts a conversation."
    )
    earlier_work: bool = Field(
        True, description="Whether hooks deliver [earlier work](earlier-work.md)."
    )
    episodes_kept: int = Field(
        20_000, ge=1, description="Past this many episodes in a project, the oldest are erased."
    )
    idle_seconds: float = Field(
        600, gt=0, description="How long the daemon stays without a client."
    )
    server_token: SecretStr | None = Field(
        None, description="A token with every right, for `serve` and `web`. Also `--token`."
    )
    server_hosts: Names = Field(
        (), description="The names by which other machines reach `serve`. Also `--host`."
    )


class ConsolidationSettings(_Group):
    """When consolidation runs, and what it scores, links, summarises and archives."""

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
        60, ge=0, le=3600, description="How long after its start the daemon makes up missed runs."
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
    clustering_min_size: int = Field(5, ge=2, le=1000, description="Notes in the smallest cluster.")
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
        False,
        description="Archive any faded, idle note, not only episodes, superseded and temporary.",
    )
    forgetting_relevance_threshold: float = Field(
        0.1, ge=0, description="A memory may be archived below this relevance, if it is also idle."
    )
    forgetting_access_threshold: float = Field(
        90, ge=0, description="Days without a use or a change that make a memory idle."
    )
    consolidation_archive_path: Folder | None = Field(
        None, description="A folder for a log of what runs archive: ids and reasons, no text."
    )


class SessionSettings(_Group):
    """The limits and lifetimes of sessions."""

    chunk_size: int = Field(
        2048,
        ge=64,
        le=1_000_000,
        description="The most bytes of one memory that a search of a session returns.",
    )
    max_session_size: ByteSize = Field(
        ByteSize(100_000_000), gt=0, description="The most characters that one session may hold."
    )
    max_chunks_per_query: int = Field(
        50, ge=1, description="The most chunks that a search of a session returns."
    )
    ttl_default: Duration = Field(
        timedelta(hours=24), description="The age at which `cleanup_session` by `ttl` archives."
    )
    session_auto_detection: bool = Field(
        True, description="Work out a session's project from the folder when none is named."
    )
    legacy_migration: bool = Field(
        True, description="Let `resolve_session` bring in an old `~/.aimem/aimem_<id>.db`."
    )
    default_session_type: Literal["main", "feature", "debug", "experiment"] = Field(
        "main", description="The type of a session that is made without one."
    )
    session_timeout: Duration = Field(
        timedelta(hours=24), description="The idle time after which a session is inactive."
    )
    max_sessions_per_project: int = Field(
        10, ge=1, description="How many sessions of a project are active at once."
    )
    session_hierarchy: bool = Field(True, description="A child session sees its parent's memories.")
    auto_cleanup_inactive: bool = Field(
        True, description="Archive idle sessions. Their memories stay."
    )
    inactive_threshold: Duration = Field(
        timedelta(hours=168), description="The idle time after which a session is archived."
    )


class DetectionSettings(_Group):
    """How a folder's project is found and scanned."""

    git_detection: bool = Field(True, description="A git repository is a project's root.")
    workspace_detection: bool = Field(
        True, description="A folder with a marker such as `package.json` is a project's root."
    )
    workspace_markers: Names = Field((), description="More file names that mark a project's root.")
    language_detection: bool = Field(
        True, description="Report the language and framework of a project."
    )
    deep_scan: bool = Field(
        True, description="Count the files of subfolders too, to tell a project's language."
    )
    ignore_patterns: Names = Field(
        ("node_modules", ".git", "vendor", "target", "build", "dist"),
        description="Names of files and folders that detection and scans pass over. `*` matches.",
    )
    detection_cache: bool = Field(True, description="Remember which project a folder is in.")
    detection_cache_timeout: Duration = Field(
        timedelta(seconds=2),
        description="How long for. A change to the folder or its git remote is seen at once.",
    )
    detection_cache_size: int = Field(1000, ge=1, description="For how many folders.")


# Pydantic orders fields from the last base to the first.
class Settings(DetectionSettings, SessionSettings, ConsolidationSettings, MainSettings):
    """Every setting. A key of `config.toml` is also `BYHEART_` and its name in capitals."""

    @property
    def has_local_copy(self) -> bool:
        """Whether records are written on this machine first, to SQLite or to a database's mirror.

        With the index in PostgreSQL there is no mirror: whatever is written leaves the machine.
        """
        return self.index == "local"

    @property
    def store_with_token(self) -> str:
        """What to open, and never to show. A token in the URL itself wins."""
        if self.store_token and (served := re.fullmatch(r"(?i)(https?://)([^@]*)", self.store)):
            token = quote(self.store_token.get_secret_value().strip(), safe="")
            return f"{served[1]}{token}@{served[2]}"
        return self.store

"""Who this machine's user is in a shared database, and the names that they have gone by."""

import getpass
import os
import re
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from shlex import quote
from tempfile import NamedTemporaryFile
from typing import Protocol, cast

from byheart.domain.kinds import WRITTEN_BY_PEOPLE
from byheart.domain.records import (
    REGISTRY,
    SOLE_OWNER,
    derived_id,
    episode_space,
    new_id,
    user_space,
)
from byheart.errors import StoreError, StoreUnreachable
from byheart.settings import Settings
from byheart.stores import RecordSource, open_store, sqlite_path
from byheart.stores.addresses import Address
from byheart.stores.merge import every_record

_NAMING = ("host", "hostaddr", "port", "dbname", "db", "service", "options")
"""The parameters that say what to connect to. The others say how."""


class _Served(Protocol):
    def owner(self) -> str: ...


def is_served(settings: Settings) -> bool:
    """Whether the store is a team's server."""
    return settings.store.casefold().startswith(("http://", "https://"))


def with_owner(settings: Settings) -> Settings:
    """The default owner is the same for everyone, so it is never used in a shared database."""
    if is_served(settings):
        url = settings.store_with_token
        remembered = settings.home / "mirrors" / derived_id("owner", url.partition("#timeout=")[0])
        owner = _read_or_create(remembered, lambda: _owner_of_token(url))
    elif settings.owner == SOLE_OWNER and sqlite_path(settings.store) is None:
        owner = _read_or_create(settings.home / "owner", _new_owner)
    else:
        return settings
    return settings.model_copy(update={"owner": owner})


def mirror_path(settings: Settings, *, everyone: bool) -> Path:
    """A new password or token finds the same mirror, and with it what has not been sent."""
    address = Address.parse(settings.store)
    names = sorted(f"{key}={value}" for key, value in address.query.items() if key in _NAMING)
    place = str(address).partition("://")[2].rstrip("/")
    name = derived_id("database", place, *names, "" if everyone else settings.owner)
    return settings.home / "mirrors" / name / "mirror.db"


def _new_owner() -> str:
    """Logins repeat among people, so the name alone would not do."""
    try:
        login = re.sub(r"\W+", "-", getpass.getuser(), flags=re.A).strip("-")[:32]
    except (KeyError, OSError):  # a container's user may have no name
        login = ""
    return new_id(login or "user")


def _owner_of_token(url: str) -> str:
    try:
        with closing(open_store(url)) as store:
            return cast(_Served, store).owner()
    except StoreUnreachable as error:
        raise StoreUnreachable(
            f"{error} A new token needs the server once, to learn whose it is."
        ) from None


def _read_or_create(file: Path, make: Callable[[], str]) -> str:
    """The file's text. Of several processes that make it at once, one wins for all."""
    try:
        if not file.exists():
            text = make()
            for folder in (file.parent.parent, file.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with NamedTemporaryFile("w", encoding="utf-8", dir=file.parent) as draft:
                draft.write(f"{text}\n")
                draft.flush()
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    file.hardlink_to(draft.name)
        if text := file.read_text("utf-8-sig").strip():
            return text
        cause: object = "it is empty"
    except (OSError, UnicodeError) as error:
        cause = error
    raise StoreError(f"Cannot keep your name in {file}: {cause}. Correct it, or set `owner`.")


def record_owner(settings: Settings) -> None:
    if not is_served(settings) and settings.owner not in _names(settings):
        with suppress(OSError):  # the store's own error says more of a home that is not writable
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (path := settings.home / "owners").touch(mode=0o600)
            with path.open("a", encoding="utf-8") as file:
                file.write(f"{settings.owner}\n")


def former_owners(settings: Settings, store: RecordSource) -> list[str]:
    """The names under which something was saved from here that the present owner cannot see."""
    names = set() if is_served(settings) else _names(settings) - {settings.owner}
    return [name for name in sorted(names) if _has_left_something(name, settings, store)]


def describe_former_owners(settings: Settings, store: RecordSource) -> list[str]:
    return [
        f"`owner` was {name} here, and what only that name can see is hidden from "
        f"{settings.owner}. Take it over with `byheart adopt {quote(name)}`, "
        "or set `owner` back."
        for name in former_owners(settings, store)
    ]


def _names(settings: Settings) -> set[str]:
    files = [file for name in ("owner", "owners") if (file := settings.home / name).is_file()]
    lines = (line for file in files for line in file.read_text("utf-8-sig", "replace").splitlines())
    return {SOLE_OWNER, *filter(None, map(str.strip, lines))}


def _has_left_something(name: str, settings: Settings, store: RecordSource) -> bool:
    if sqlite_path(settings.store):
        return _holds_private(store, name)
    if not settings.has_local_copy:  # and byheart must start without the database
        return False
    if not (
        path := mirror_path(settings.model_copy(update={"owner": name}), everyone=False)
    ).exists():
        return False
    from byheart.mirror.file import MirrorFile

    with closing(MirrorFile(path)) as file:
        kept = file.count(WRITTEN_BY_PEOPLE, "waiting", "refused", "withheld")
        return bool(kept) or _holds_private(file, name)


def _holds_private(source: RecordSource, owner: str) -> bool:
    projects = every_record(source, space=REGISTRY)
    spaces = [user_space(owner), *(episode_space(owner, project.id) for project in projects)]
    return any(
        not record.erased
        for space in spaces
        for record in every_record(source, None, space, ["memory"])
    )

"""Who this machine's user is in a shared database, and where its mirror is."""

import getpass
import os
import re
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Protocol, cast

from byheart.errors import StoreError, StoreUnreachable
from byheart.records import SOLE_OWNER, derived_id, new_id
from byheart.settings import Settings
from byheart.stores import open_store, sqlite_path
from byheart.stores.addresses import Address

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
        owner = _kept(remembered, lambda: _owner_of_token(url))
    elif settings.owner == SOLE_OWNER and sqlite_path(settings.store) is None:
        owner = _kept(settings.home / "owner", _new_owner)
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


def _kept(file: Path, make: Callable[[], str]) -> str:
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

"""The names that this home folder has gone by, so that a change of `owner` hides nothing."""

from contextlib import closing, suppress
from shlex import quote

from byheart.kinds import WRITTEN_BY_PEOPLE
from byheart.merge import every_record
from byheart.mirror.places import is_served, mirror_path
from byheart.records import REGISTRY, SOLE_OWNER, episode_space, user_space
from byheart.settings import Settings
from byheart.stores import Source, sqlite_path


def note_owner(settings: Settings) -> None:
    if not is_served(settings) and settings.owner not in _names(settings):
        with suppress(OSError):  # the store's own error says more of a home that is not writable
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (path := settings.home / "owners").touch(mode=0o600)
            with path.open("a", encoding="utf-8") as file:
                file.write(f"{settings.owner}\n")


def former_owners(settings: Settings, store: Source) -> list[str]:
    """Those under which something was saved from here that the present owner cannot see."""
    names = set() if is_served(settings) else _names(settings) - {settings.owner}
    return [name for name in sorted(names) if _has_left_something(name, settings, store)]


def left_behind(settings: Settings, store: Source) -> list[str]:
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


def _has_left_something(name: str, settings: Settings, store: Source) -> bool:
    if sqlite_path(settings.store):
        return _holds_private(store, name)
    if settings.index != "local":  # which has no mirror, and must start without the database
        return False
    if not (
        path := mirror_path(settings.model_copy(update={"owner": name}), everyone=False)
    ).exists():
        return False
    from byheart.mirror.file import MirrorFile

    with closing(MirrorFile(path)) as file:
        kept = file.count(WRITTEN_BY_PEOPLE, "waiting", "refused", "withheld")
        return bool(kept) or _holds_private(file, name)


def _holds_private(source: Source, owner: str) -> bool:
    projects = every_record(source, space=REGISTRY)
    spaces = [user_space(owner), *(episode_space(owner, project.id) for project in projects)]
    return any(
        not record.erased
        for space in spaces
        for record in every_record(source, None, space, ["memory"])
    )

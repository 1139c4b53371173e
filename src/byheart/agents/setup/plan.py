"""Works out every change in memory, so that it can be shown before anything is written."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from tomlkit.exceptions import TOMLKitError

from byheart.agents.setup import launcher
from byheart.agents.setup.clients import CLIENTS, Client
from byheart.agents.setup.files import File
from byheart.agents.setup.layout import language_of, parts_of
from byheart.agents.setup.ledger import Ledger, setup_folder
from byheart.agents.setup.parts import Hooks, Part, Server
from byheart.errors import InvalidInput
from byheart.locales import Language

T = TypeVar("T")


class Unusable(InvalidInput):
    """A file that set-up must leave alone."""


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RecursionError, TOMLKitError) as error:
        cause = getattr(error, "strerror", None) or error
        if isinstance(error, UnicodeError):
            cause = "it is not UTF-8"
        raise Unusable(f"{path} was left alone: {cause}. Correct it, and try again.") from None


def _mentions_byheart(path: Path) -> bool:
    with suppress(OSError):
        return b"byheart" in path.read_bytes()
    return False


class Plan:
    """Changes for one project, or for the user if `project` is None."""

    def __init__(self, project: Path | None) -> None:
        self.project = project
        self.done: list[Client] = []
        self.problems: list[str] = []
        self.notes: list[str] = []
        self._files: dict[Path, File] = {}
        self._roles: dict[Path, dict[str, None]] = {}
        self._ledger = Ledger.load()
        self._found_empty = set(self._ledger.found_empty)
        self._launcher: File | None = None

    def read(self, part: Part, look: Callable[[File], T]) -> T:
        with reporting(part.path):
            return look(self._open(part.path))

    def is_set_up(self, client: Client) -> bool:
        """A file that cannot be read counts if it mentions byheart."""
        for part in parts_of(client, self.project):
            try:
                if isinstance(part, Server) and launcher.is_ours(self.read(part, part.words)):
                    return True
                if isinstance(part, Hooks) and self.read(part, part.commands):
                    return True
            except Unusable:
                if _mentions_byheart(part.path):
                    return True
        return False

    def set_up(self) -> list[Client]:
        return [client for client in CLIENTS.values() if self.is_set_up(client)]

    def install(
        self,
        clients: Iterable[Client],
        tools: str | None,
        language: Language | None,
        *,
        keep_launcher: bool = False,
    ) -> None:
        """With `tools` or `language` None, each client keeps what it has."""
        for client in clients:
            before = copy.deepcopy((self._files, self._ledger))
            try:
                chosen = self._tools_of(client) if tools is None else tools
                written_in = language or self._language_of(client)
                for part in parts_of(client, self.project, chosen, written_in):
                    self._put(part)
                self.done.append(client)
            except Unusable as error:
                self._files, self._ledger = before  # half a set-up would only mislead
                self.problems.append(f"{client.title} was not set up. {error}")
        if self.done and self.project:
            self._ledger.projects.add(self.project)
        if self.done and not (launcher.WINDOWS or (keep_launcher and launcher.program())):
            with reporting(launcher.path()):
                self._launcher = launcher.drafted()

    def uninstall(self, clients: list[Client]) -> None:
        self.done = [client for client in clients if self.is_set_up(client)]
        staying = [client for client in self.set_up() if client not in clients]
        shared = {part.slot for client in staying for part in parts_of(client, self.project)}
        for client in clients:
            for part in parts_of(client, self.project):
                try:
                    if part.slot not in shared:
                        self._take(part)
                except Unusable as error:
                    if _mentions_byheart(part.path):
                        self.problems.append(str(error))
        self.problems = list(dict.fromkeys(self.problems))
        if self.project and not self.set_up():
            self._ledger.projects.discard(self.project)
        others = [Plan(place) for place in (None, *self.projects()) if place != self.project]
        if not any(plan.set_up() for plan in (self, *others)):
            self._ledger = Ledger()
            with reporting(launcher.path()):
                self._launcher = File(launcher.path())
            self._launcher.text = None

    def projects(self) -> list[Path]:
        """Those that were set up on this machine, and are still there."""
        return sorted(filter(Path.is_dir, self._ledger.projects))

    def changes(self) -> list[dict[str, str]]:
        holding = [(file, ", ".join(self._roles[real])) for real, file in self._changed()]
        if self._launcher:
            holding.append((self._launcher, "launcher"))
        return [
            {"change": file.change, "path": str(file.path), "holds": holds}
            for file, holds in holding
            if file.change
        ]

    def apply(self) -> None:
        if self._launcher and self._launcher.text:
            with reporting(launcher.path()):
                setup_folder().mkdir(mode=0o700, exist_ok=True)
                self._launcher.save(0o700)  # a store's URL may hold a password
        for _, file in self._changed():
            try:
                self._save(file)
            except Unusable as error:
                self.problems.append(str(error))
                self.done = [one for one in self.done if file.path not in self._paths_of(one)]
        with reporting(setup_folder()):
            self._ledger.save()
        if self._launcher and self._launcher.change == "delete":
            self._save(self._launcher)

    def _paths_of(self, client: Client) -> list[Path]:
        return [part.path for part in parts_of(client, self.project)]

    def _changed(self) -> list[tuple[Path, File]]:
        return [(real, file) for real, file in self._files.items() if file.change]

    def _open(self, path: Path) -> File:
        real = path.resolve()  # AGENTS.md and GEMINI.md are often one file
        if self.project and real.suffix != path.suffix and not real.is_relative_to(self.project):
            raise ValueError(f"it is a link to {real}, outside the project")
        if real not in self._files:
            self._files[real] = File(path)
        return self._files[real]

    def _tools_of(self, client: Client) -> str:
        server = next(one for one in parts_of(client, self.project) if isinstance(one, Server))
        return self.read(server, server.tools)

    def _language_of(self, client: Client) -> Language:
        worded = (one for one in parts_of(client, self.project) if one.role in ("rules", "skill"))
        return language_of("".join(self.read(one, lambda file: file.text or "") for one in worded))

    def _put(self, part: Part) -> None:
        with reporting(part.path):
            file = self._open(part.path)
            if isinstance(part, Server) and part.by_hand(file):
                self.notes.append(
                    f"Your own `byheart` entry in {part.path} stays. To replace it, delete it and "
                    "install again."
                )
            nearest = next(filter(Path.exists, (part.path, *part.path.parents)))
            if nearest.is_dir() and not any(nearest.iterdir()):
                self._ledger.found_empty[str(nearest)] = ""
            elif file.original is not None and not file.original.strip():
                self._ledger.found_empty[str(file.path)] = file.original
            self._edit(part, file, part.put)

    def _take(self, part: Part) -> None:
        with reporting(part.path):
            file = self._open(part.path)
            before = file.text
            self._edit(part, file, part.take)
            if file.text != before and not (file.text or "").strip():
                blank = "{}\n" if file.path.suffix == ".json" else ""
                rest = blank if file.path.is_symlink() else None
                file.text = self._ledger.found_empty.pop(str(file.path), rest)

    def _edit(self, part: Part, file: File, step: Callable[[File, dict[str, str]], None]) -> None:
        before = file.text
        try:
            step(file, self._ledger.found_empty)
            file.check_writable()
        except BaseException:
            file.text = before
            raise
        if file.text != before:
            self._roles.setdefault(part.path.resolve(), {})[part.role] = None

    def _save(self, file: File) -> None:
        with reporting(file.path):
            if File(file.path).original != file.original:
                raise ValueError("another program has just changed it")
            # Clients go on to keep credentials in some of the user's files.
            file.save(0o600 if file.original is None and not self.project else None)
            for folder in file.path.parents if file.text is None else ():
                kept = folder in (self.project, Path.home()) or str(folder) in self._found_empty
                if kept or folder.is_symlink() or any(folder.iterdir()):
                    break
                folder.rmdir()

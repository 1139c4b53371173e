"""What the names of folders and files say."""

import re
from collections import Counter, defaultdict

from byheart.projects.scan.catalog import ASIDE, FILE_NAMES, FOLDER_NAMES, language_of
from byheart.projects.scan.facts import Folder, Sighted
from byheart.projects.scan.tree import Tree

FOLDERS = 30
_ENTRY = re.compile(
    r"(?:^|/)(?:main\.(?:go|rs|py|c|cpp)|__main__\.py|manage\.py|[aw]sgi\.py|config\.ru"
    r"|Program\.cs|\w*Application\.(?:java|kt))$"
    r"|^(?:src/)?(?:main|index|server|app|cli)\.(?:[jt]sx?|py)$|^(?:public/)?index\.php$"
)
_INCIDENTAL = re.compile(r"(?:^|/)(?:\.github|migrat\w+|generators|views|templates|public|static)/")
_IN_BROWSERS = (None, "JavaScript", "TypeScript", "Vue", "Svelte")


class Layout:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._counts: dict[str, Counter[str | None]] = defaultdict(Counter)
        for file in tree.files:
            self._counts[file[: file.rfind("/") + 1]][language_of(file)] += 1
        for folder, own in [(folder, own.copy()) for folder, own in self._counts.items()]:
            while folder:
                folder = _parent(folder)
                self._counts[folder].update(own)
        self._children: dict[str, list[str]] = defaultdict(list)
        for folder in sorted(filter(None, self._counts)):
            if not folder.removeprefix(_parent(folder)).startswith("."):
                self._children[_parent(folder)].append(folder)

    def languages(self, folder: str = "") -> dict[str, int]:
        return {name: count for name, count in self._counts[folder].most_common() if name}

    def main_folders(self) -> list[Folder]:
        """The top folders, and the children of each that holds much of the code."""
        much = sum(self.languages().values()) * 0.25
        chosen, waiting = [], list(self._children[""])
        while waiting:
            folder = waiting.pop()
            own, below = self._counts[folder], self._children[folder]
            if len(below) != 1 or self._counts[below[0]] != own:  # not a mere step on the way
                chosen.append(folder)
                if sum(self.languages(folder).values()) <= much or ASIDE.search(folder):
                    continue
            waiting += below
        chosen.sort(key=lambda one: (-sum(self.languages(one).values()), -self._size(one), one))
        return [self._folder(folder) for folder in sorted(chosen[:FOLDERS])]

    def places(self) -> dict[str, list[Folder]]:
        places = {}
        for area, names in FOLDER_NAMES.items():
            wanted, folders = set(names.split()), list[str]()
            for folder in sorted(self._counts):
                parent = _parent(folder)
                if (
                    folder.removeprefix(parent)[:-1].lower() in wanted
                    and self._fits(area, folder)
                    and not (folders and folder.startswith(folders[-1]))
                ):
                    folders.append(folder)
            named = re.compile(FILE_NAMES[area]).fullmatch
            files = [
                file
                for file in self._tree.files
                if named(file, file.rfind("/") + 1)
                and not file.startswith(tuple(folders))
                and not ASIDE.search(file)
                and not _INCIDENTAL.search(file)
            ]
            folders.sort(key=self._size, reverse=True)
            files.sort(key=lambda file: file.count("/"))
            places[area] = [*map(self._folder, folders), *(Folder(one, 0, None) for one in files)]
        return places

    def entry_points(self) -> list[Sighted]:
        files = [file for file in self._tree.files if _ENTRY.search(file)]
        files.sort(key=lambda file: file.count("/"))
        return [Sighted("", file) for file in files if not ASIDE.search(file)]

    def _fits(self, area: str, folder: str) -> bool:
        """`views` full of Python is no front end, and `views/settings` is no configuration."""
        if ASIDE.search(_parent(folder)) or _INCIDENTAL.search(_parent(folder)):
            return False
        return area != "frontend" or self._folder(folder).language in _IN_BROWSERS

    def _size(self, folder: str) -> int:
        return self._counts[folder].total()

    def _folder(self, folder: str) -> Folder:
        size = self._size(folder)
        common = (name for name, count in self.languages(folder).items() if count * 4 >= size)
        return Folder(folder, size, next(common, None))


def _parent(folder: str) -> str:
    return folder[: folder.rfind("/", 0, -1) + 1]

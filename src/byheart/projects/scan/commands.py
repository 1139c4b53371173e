"""The commands that a project's task runners offer. Only names are read, never their recipes."""

import re

from byheart.projects.scan.facts import Command, Purpose
from byheart.projects.scan.tree import Tree

_PURPOSES: dict[Purpose, str] = {
    "test": r"(?:\w+[:_-])?(?:tests?|e2e)(?:[:_-][\w:-]+)?|check",
    "build": r"(?:build|compile)(?:[:_-][\w:-]+)?|all",
    "lint": r"lint(?:[:_-][\w:-]+)?|format|fmt|typecheck",
    "run": r"run|start|dev|serve",
    "install": r"install|setup|bootstrap",
}
_RUNNERS = {"Makefile": "make", "makefile": "make", "GNUmakefile": "make", "justfile": "just"}
_TARGET = re.compile(r"^([A-Za-z][\w-]*)[ \t]*:(?![:=])", re.M)
_IMPLIED: dict[str, dict[Purpose, str]] = {
    "manage.py": {"test": "python manage.py test", "run": "python manage.py runserver"},
    "tox.ini": {"test": "tox"},
    "noxfile.py": {"test": "nox"},
    "pytest.ini": {"test": "pytest"},
    "CMakeLists.txt": {"build": "cmake -B build && cmake --build build"},
    "meson.build": {"build": "meson setup build && meson compile -C build"},
    "configure": {"build": "./configure && make"},
}


def purpose_of(name: str) -> Purpose | None:
    return next((one for one, names in _PURPOSES.items() if re.fullmatch(names, name)), None)


def runner_commands(tree: Tree) -> list[Command]:
    commands = [
        Command(purpose, f"{runner} {target}", file)
        for file, runner in _RUNNERS.items()
        if file in tree
        for target in _TARGET.findall(tree.read(file))
        if (purpose := purpose_of(target))
    ]
    return commands + [
        Command(purpose, line, file)
        for file, lines in _IMPLIED.items()
        if file in tree
        for purpose, line in lines.items()
    ]

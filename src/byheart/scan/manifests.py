"""What each ecosystem's manifest declares: name, dependencies, entry points and commands."""

import ast
import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

from byheart.scan.facts import ASIDE, CodeFact, ManifestFacts, ProjectCommand, Purpose
from byheart.scan.tree import ScanTree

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
    return next(
        (purpose for purpose, names in _PURPOSES.items() if re.fullmatch(names, name)), None
    )


def runner_commands(tree: ScanTree) -> list[ProjectCommand]:
    commands = [
        ProjectCommand(purpose, f"{runner} {target}", file)
        for file, runner in _RUNNERS.items()
        if file in tree
        for target in _TARGET.findall(tree.read(file))
        if (purpose := purpose_of(target))
    ]
    return commands + [
        ProjectCommand(purpose, line, file)
        for file, lines in _IMPLIED.items()
        if file in tree
        for purpose, line in lines.items()
    ]


_SCRIPT = re.compile(
    r"(?P<folder>(?:bin|scripts?|tools)/)?(?:run[_-])?(?P<name>[\w-]+)(?P<end>\.\w+)?"
)
_INTERPRETERS = {".py": "python ", ".js": "node ", ".mjs": "node ", ".ps1": "pwsh "}


def script_commands(tree: ScanTree) -> list[ProjectCommand]:
    """The project's own scripts whose name says what they are for, such as `scripts/test.sh`."""
    commands = []
    for file in tree.files:
        if (script := _SCRIPT.fullmatch(file)) and (purpose := purpose_of(script["name"])):
            # Other code at the top, such as `setup.py` or `api_test.go`, is no script to run.
            is_shell = script["end"] in (".sh", ".ps1")
            if is_shell or (script["folder"] and script["end"] in _INTERPRETERS):
                runner = _INTERPRETERS.get(script["end"], "./")
                commands.append(ProjectCommand(purpose, runner + file, file))
            elif not script["end"] and tree.read(file).startswith("#!"):
                commands.append(ProjectCommand(purpose, f"./{file}", file))
    return commands


MANIFESTS = 200
_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:$|[\[<>=!~;@(#\\])")
_TOO_DEEP = (RecursionError, MemoryError)  # the second from Python's own parser
_MALFORMED = (ValueError, TypeError, AttributeError, SyntaxError, configparser.Error, *_TOO_DEEP)


def read_manifests(tree: ScanTree, most: int = MANIFESTS) -> list[ManifestFacts]:
    """The shallowest first, and of those the one that says most."""
    order = list(_READERS)
    found = sorted(
        (file.count("/"), order.index(kind), file, kind)
        for file in tree.files
        if (kind := _kind(file)) and not ASIDE.search(file)
    )
    manifests = []
    for *_, file, kind in found[:most]:
        manifest = ManifestFacts(file)
        try:
            _READERS[kind](manifest, tree.read(file), tree)
            if not all(
                isinstance(name, str) for name in manifest.dependencies + manifest.dev_dependencies
            ):
                raise TypeError
        except _MALFORMED as error:
            # A parser's own message may quote the file.
            tree.gaps.append(f"{file} is malformed ({type(error).__name__}), so it was left out.")
        else:
            manifests.append(manifest)
    return manifests


def _kind(file: str) -> str | None:
    name = file.rpartition("/")[2]
    if name in _READERS:
        return name
    return ".csproj" if name.endswith(".csproj") else None


def _node(manifest: ManifestFacts, text: str, tree: ScanTree) -> None:
    data = json.loads(text)
    _describe(manifest, data)
    manifest.dependencies = [*data.get("dependencies", {}), *data.get("peerDependencies", {})]
    manifest.dev_dependencies = list(data.get("devDependencies", {}))
    programs = data.get("bin", {})
    programs = {manifest.name: programs} if isinstance(programs, str) else programs
    for name, file in programs.items():
        _add_entry_point(manifest, tree, f"command {name}", file, otherwise=manifest.file)
    _add_entry_point(manifest, tree, "package entry", data.get("main") or "index.js")
    locks = (tool for lock, tool in _LOCKS.items() if tree.first(_beside(manifest, lock), lock))
    tool = data.get("packageManager", "").partition("@")[0] or next(locks, "npm")
    _add_commands(manifest, install=f"{tool} install")
    for script in data.get("scripts", {}):
        if purpose := purpose_of(script):
            manifest.commands.append(ProjectCommand(purpose, f"{tool} run {script}", manifest.file))


def _pyproject(manifest: ManifestFacts, text: str, tree: ScanTree) -> None:
    data = tomllib.loads(text)
    project, tools = data.get("project", {}), data.get("tool", {})
    poetry = tools.get("poetry", {})
    _describe(manifest, poetry | project)
    needed = [*project.get("dependencies", []), *poetry.get("dependencies", {})]
    manifest.dependencies = [name for name in _requirements(needed) if name != "python"]
    groups = [
        *project.get("optional-dependencies", {}).values(),
        *data.get("dependency-groups", {}).values(),
        poetry.get("dev-dependencies", {}),
        *(group.get("dependencies", {}) for group in poetry.get("group", {}).values()),
    ]
    manifest.dev_dependencies = _requirements(name for group in groups for name in group)
    for name, target in (poetry.get("scripts", {}) | project.get("scripts", {})).items():
        module = str(target).partition(":")[0].replace(".", "/")
        files = [f"{top}{module}{end}" for top in ("", "src/") for end in (".py", "/__init__.py")]
        _add_entry_point(manifest, tree, f"command {name}", *files, otherwise=manifest.file)
    if tree.first(_beside(manifest, "uv.lock"), "uv.lock"):
        install, run = "uv sync", "uv run "
    else:
        install, run = ("poetry install", "poetry run ") if poetry else ("pip install -e .", "")
    if project or poetry:
        _add_commands(manifest, install=install)
    if "pytest" in tools or "pytest" in manifest.dev_dependencies:
        _add_commands(manifest, test=f"{run}pytest")
    for tool, line in {"ruff": "ruff check", "mypy": "mypy"}.items():
        if tool in tools:
            _add_commands(manifest, lint=run + line)


def _setup_cfg(manifest: ManifestFacts, text: str, tree: ScanTree) -> None:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    _describe(manifest, dict(parser["metadata"]) if "metadata" in parser else {})
    needed = parser.get("options", "install_requires", fallback="")
    manifest.dependencies = _requirements(needed.splitlines())


def _setup_py(manifest: ManifestFacts, text: str, tree: ScanTree) -> None:
    constants: dict[str, Any] = {}
    given: dict[str, Any] = {}
    for node in ast.walk(ast.parse(text)):
        with suppress(ValueError):  # only what is written out can be known without running it
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    constants[name] = ast.literal_eval(value)
                case ast.keyword(arg=str(name), value=ast.Name(id=constant)):
                    given.setdefault(name, constants.get(constant, ()))
                case ast.keyword(arg=str(name), value=value):
                    given.setdefault(name, ast.literal_eval(value))
    _describe(manifest, given)
    manifest.dependencies = _requirements(given.get("install_requires", ()))
    _add_commands(manifest, install="pip install -e .")


def _requirements_txt(manifest: ManifestFacts, text: str, tree: ScanTree) -> None:
    manifest.dependencies = _requirements(text.splitlines())
    _add_commands(manifest, install="pip install -r requirements.txt")


def _cargo(manifest: ManifestFacts, text: str, tree: ScanTree) -> None:
    data = tomllib.loads(text)
    _describe(manifest, data.get("package", {}))
    shared = data.get("workspace", {}).get("dependencies", {})
    manifest.dependencies = list(shared | data.get("dependencies", {}))
    manifest.dev_dependencies = list(data.get("dev-dependencies", {}))
    for program in data.get("bin", []):
        _add_entry_point(
            manifest, tree, f"command {program.get('name')}", program.get("path", "src/main.rs")
        )
    _add_entry_point(manifest, tree, "library root", "src/lib.rs")
    _add_commands(manifest, build="cargo build", test="cargo test")


def _go(manifest: ManifestFacts, text: str, tree: ScanTree) -> None:
    if module := re.search(r"^module\s+(\S+)", text, re.M):
        manifest.name = re.sub(r"/v\d+$", "", module[1]).rpartition("/")[2]
    required = r"^(?:require[ \t]+|[ \t]+)([\w./~-]+) v\S+[ \t]*(?://(?! indirect).*)?$"
    manifest.dependencies = re.findall(required, text, re.M)
    _add_commands(manifest, build="go build ./...", test="go test ./...")


def _maven(manifest: ManifestFacts, text: str, tree: ScanTree) -> None:
    root = ElementTree.fromstring(text.strip())
    fields = {"name": "artifactId", "description": "description", "version": "version"}
    _describe(manifest, {name: root.findtext(f"{{*}}{tag}") for name, tag in fields.items()})
    for needed in root.iterfind("{*}dependencies/{*}dependency"):
        for_tests = needed.findtext("{*}scope") == "test"
        names = manifest.dev_dependencies if for_tests else manifest.dependencies
        names.append(needed.findtext("{*}artifactId", ""))
    tool = "./mvnw" if _beside(manifest, "mvnw") in tree else "mvn"
    _add_commands(manifest, build=f"{tool} package", test=f"{tool} test")


def _gradle(manifest: ManifestFacts, text: str, tree: ScanTree) -> None:
    for use, name in re.findall(r"""^[ \t]*(\w+)[ (]+["'][\w.-]+:([\w.-]+)""", text, re.M):
        names = manifest.dev_dependencies if use.startswith("test") else manifest.dependencies
        names.append(name)
    tool = "./gradlew" if _beside(manifest, "gradlew") in tree else "gradle"
    _add_commands(manifest, build=f"{tool} build", test=f"{tool} test")


def _gemfile(manifest: ManifestFacts, text: str, tree: ScanTree) -> None:
    names = manifest.dependencies
    for line in text.splitlines():
        if re.match(r"group\b.*:(?:test|development)|end\b", line):
            names = manifest.dependencies if line[0] == "e" else manifest.dev_dependencies
        elif gem := re.match(r"""\s*gem\s+["']([\w-]+)""", line):
            names.append(gem[1])
    _add_commands(manifest, install="bundle install")
    if any(name.startswith("rspec") for name in manifest.dependencies + manifest.dev_dependencies):
        _add_commands(manifest, test="bundle exec rspec")
    elif _beside(manifest, "bin/rails") in tree:
        _add_commands(manifest, test="bin/rails test")
    if _beside(manifest, "bin/rails") in tree:
        _add_commands(manifest, run="bin/rails server")


def _composer(manifest: ManifestFacts, text: str, tree: ScanTree) -> None:
    data = json.loads(text)
    _describe(manifest, data)
    manifest.dependencies = [name for name in data.get("require", {}) if "/" in name]
    manifest.dev_dependencies = list(data.get("require-dev", {}))
    _add_commands(manifest, install="composer install")
    for script in data.get("scripts", {}):
        if purpose := purpose_of(script):
            manifest.commands.append(ProjectCommand(purpose, f"composer {script}", manifest.file))


def _mix(manifest: ManifestFacts, text: str, tree: ScanTree) -> None:
    _describe(manifest, {"name": next(iter(re.findall(r"\bapp: :(\w+)", text)), None)})
    manifest.dependencies = re.findall(r'\{:(\w+), *(?:"|git|path)', text)
    _add_commands(manifest, install="mix deps.get", build="mix compile", test="mix test")


def _dotnet(manifest: ManifestFacts, text: str, tree: ScanTree) -> None:
    manifest.dependencies = re.findall(r'<PackageReference\s+Include="([^"]+)"', text)
    manifest.dependencies += ["Microsoft.AspNetCore"] if "Microsoft.NET.Sdk.Web" in text else []
    _add_commands(manifest, build="dotnet build")
    if "Microsoft.NET.Test.Sdk" in manifest.dependencies:
        _add_commands(manifest, test="dotnet test")


_READERS: dict[str, Callable[[ManifestFacts, str, ScanTree], None]] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "setup.py": _setup_py,
    "Cargo.toml": _cargo,
    "go.mod": _go,
    "pom.xml": _maven,
    "build.gradle": _gradle,
    "build.gradle.kts": _gradle,
    "Gemfile": _gemfile,
    "composer.json": _composer,
    "mix.exs": _mix,
    ".csproj": _dotnet,
    "package.json": _node,
    "requirements.txt": _requirements_txt,
}


def _describe(manifest: ManifestFacts, data: dict[str, Any]) -> None:
    for name in ("name", "description", "version"):
        if isinstance(value := data.get(name), str) and not value.startswith(("attr:", "file:")):
            setattr(manifest, name, " ".join(value.encode(errors="replace").decode().split())[:400])


def _requirements(lines: Iterable[object]) -> list[str]:
    matches = (_REQUIREMENT.match(line) for line in lines if isinstance(line, str))
    return list(dict.fromkeys(match[1] for match in matches if match))


def _beside(manifest: ManifestFacts, file: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(manifest.file), file))


def _add_entry_point(
    manifest: ManifestFacts, tree: ScanTree, name: str, *files: str, otherwise: str | None = None
) -> None:
    if file := tree.first(*(_beside(manifest, file) for file in files)) or otherwise:
        manifest.entry_points.append(CodeFact(name, file))


def _add_commands(manifest: ManifestFacts, **lines: str) -> None:
    for name, line in lines.items():
        purpose: Purpose = purpose_of(name) or "run"
        manifest.commands.append(ProjectCommand(purpose, line, manifest.file))

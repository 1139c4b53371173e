"""The sources that can be imported: each one's reader, and where it keeps its files."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from byheart.errors import InvalidInput
from byheart.importers import markdown, rule_files, rule_places, systems, transcripts
from byheart.importers.fields import json_object
from byheart.importers.pipeline import ImportRun, Progress
from byheart.memory.context import Context, Scope
from byheart.runtime.files import explained
from byheart.sync.loader import import_export


@dataclass(frozen=True, slots=True)
class ImportSource:
    read: Callable[[ImportRun, Path], None]
    usual: tuple[str, ...] = ()
    """Globs from the home folder, the project's root, or a variable that is set."""
    within: tuple[str, ...] | None = None
    """Globs for its files in a folder that is given. None if the reader takes folders."""


def _read_export(run: ImportRun, path: Path) -> None:
    size = path.stat().st_size or 1
    run.report = import_export(
        run.context,
        path,
        dry_run=run.dry_run,
        progress=lambda done: run.report_progress(done / size),
    )


def _in_data_folder(name: str) -> tuple[str, ...]:
    folders = ("~/.local/share", "~/Library/Application Support", "$LOCALAPPDATA")
    return tuple(f"{folder}/{name}" for folder in folders)


def _in_claude_folder(name: str) -> tuple[str, ...]:
    return f"~/.claude/{name}", f"$CLAUDE_CONFIG_DIR/{name}"


SOURCES = {
    "aivectormemory": ImportSource(
        systems.read_aivectormemory,
        ("$AIVM_DB_DIR/memory.db", "~/.aivectormemory/memory.db", "~/.devmemory/memory.db"),
        ("memory.db",),
    ),
    "mcp-memory-service": ImportSource(
        systems.read_mcp_memory_service,
        (
            "$MCP_MEMORY_SQLITE_PATH",
            "$MCP_MEMORY_BASE_DIR/sqlite_vec.db",
            *_in_data_folder("mcp-memory/sqlite_vec.db"),
        ),
        ("sqlite_vec.db",),
    ),
    "aimem": ImportSource(systems.read_aimem, ("~/.aimem/aimem*.db",), ("aimem*.db",)),
    "shodh-memory": ImportSource(
        systems.read_shodh, ("$SHODH_MEMORY_PATH", *_in_data_folder("shodh-memory"))
    ),
    "tapedeck": ImportSource(systems.read_tapedeck, within=()),
    "server-memory": ImportSource(
        systems.read_server_memory,
        (
            "$MEMORY_FILE_PATH",
            "~/.npm/_npx/*/node_modules/@modelcontextprotocol/server-memory/dist/memory.json*",
        ),
        ("memory.json*",),
    ),
    "mem0": ImportSource(
        systems.read_mem0, ("$MEM0_DIR/history.db", "~/.mem0/history.db"), ("history.db",)
    ),
    "claude-mem": ImportSource(
        systems.read_claude_mem,
        ("$CLAUDE_MEM_DATA_DIR/claude-mem.db", "~/.claude-mem/claude-mem.db"),
        ("claude-mem.db",),
    ),
    "basic-memory": ImportSource(
        markdown.read_basic_memory, ("$BASIC_MEMORY_HOME", "~/basic-memory")
    ),
    "rules": ImportSource(rule_files.read_rules, (".", *rule_places.USER_FOLDERS)),
    "auto-memory": ImportSource(
        rule_files.read_auto_memory, _in_claude_folder("projects/*/memory")
    ),
    "decisions": ImportSource(
        markdown.read_decisions,
        ("./adr", "./doc*/adr", "./doc*/adrs", "./doc*/decisions", "./doc*/architecture/decisions"),
    ),
    "markdown": ImportSource(markdown.read_folder),
    "claude-code": ImportSource(
        transcripts.claude_code, _in_claude_folder("projects"), ("*.jsonl", "*/*.jsonl")
    ),
    "codex": ImportSource(
        transcripts.codex, ("~/.codex/*sessions", "$CODEX_HOME/*sessions"), ("**/rollout-*.jsonl*",)
    ),
    "csv": ImportSource(systems.read_csv, within=("*.csv", "*.tsv")),
    "jsonl": ImportSource(systems.read_jsonl, within=("*.jsonl",)),
    "byheart": ImportSource(_read_export, within=()),
}


def found_here(context: Context, name: str) -> list[Path]:
    """The source's usual places that hold something."""
    source = _source(name)
    places = [path.resolve() for glob in source.usual for path in _matches(context, glob)]
    if name == "basic-memory":
        places += _basic_memory_projects()
    return [path for path in dict.fromkeys(places) if _holds_any(name, path)]


def run_import(
    context: Context,
    name: str,
    path: Path | None,
    *,
    scope: Scope = "project",
    dry_run: bool = False,
    progress: Progress | None = None,
) -> ImportRun:
    """A file that cannot be read is an error when it is the only one, and skipped among many."""
    source, name = _source(name), name.lower()
    if path and not path.exists():
        raise InvalidInput(f"There is no {path}. Check the spelling of `path`.")
    places = [path] if path else found_here(context, name)
    files = [file for place in places for file in _files(source, place)]
    if not files:
        where = f"in {path}" if path else "in its usual places"
        raise InvalidInput(f"Found nothing of {name} {where}. Give the path of its file.")
    if any(str(file) == context.engine.settings.store for file in files):
        raise InvalidInput("`path` is byheart's own store. Give the other program's file.")
    run = ImportRun(context, name, scope, dry_run, progress)
    with context.engine.embed_queue.held():
        try:
            if len(files) == 1:
                source.read(run, next(run.files(files)))
            else:
                run.each(run.files(files), lambda file: source.read(run, file))
        finally:
            run.flush()  # what was read is kept, also if the rest cannot be
        run.finish()
    return run


def _source(name: str) -> ImportSource:
    if source := SOURCES.get(name.lower()):
        return source
    raise InvalidInput(
        f"There is no source called {name!r:.80}. Use one of {', '.join(SOURCES)}. "
        "A path comes after it, as in `byheart import byheart FILE` for an export."
    )


def _files(source: ImportSource, place: Path) -> list[Path]:
    if source.within is None or not place.is_dir():
        return [place]
    return sorted(file for glob in source.within for file in place.glob(glob) if file.is_file())


def _holds_any(name: str, place: Path) -> bool:
    if name == "rules":
        return bool(rule_places.rule_files_in(place))
    if name in ("auto-memory", "basic-memory", "decisions"):
        return place.is_dir() and any(markdown.files_under(place, ".md"))
    return bool(_files(_source(name), place))


def _matches(context: Context, glob: str) -> Iterator[Path]:
    start, _, rest = glob.partition("/")
    base = {"~": Path.home(), ".": context.working_tree}.get(start) or os.environ.get(start[1:])
    if base and Path(base).exists():
        yield from sorted(Path(base).glob(rest)) if rest else [Path(base)]


def _basic_memory_projects() -> list[Path]:
    config = markdown.basic_memory_config() / "config.json"
    if not config.is_file():
        return []
    with explained("read", config):
        projects = json_object(
            json_object(config.read_text("utf-8-sig"), str(config)).get("projects")
        )
    paths = (
        project.get("path") if isinstance(project, dict) else project
        for project in projects.values()
    )
    return [Path(path).resolve() for path in paths if isinstance(path, str) and path]

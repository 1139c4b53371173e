"""Settings from AIMem's YAML file."""

from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from byheart.errors import InvalidInput
from byheart.settings.sources import Layer

KEYS = {
    "memory.max_session_size": "max_session_size",
    "memory.chunk_size": "chunk_size",
    "memory.max_chunks_per_query": "max_chunks_per_query",
    "memory.ttl_default": "ttl_default",
    "embedding.model": "model",
    "session_manager.enable_auto_detection": "session_auto_detection",
    "session_manager.enable_legacy_migration": "legacy_migration",
    "session_manager.default_session_type": "default_session_type",
    "session_manager.session_timeout": "session_timeout",
    "session_manager.max_sessions_per_project": "max_sessions_per_project",
    "session_manager.enable_session_hierarchy": "session_hierarchy",
    "session_manager.auto_cleanup_inactive": "auto_cleanup_inactive",
    "session_manager.inactive_threshold": "inactive_threshold",
    "project_detector.enable_caching": "detection_cache",
    "project_detector.cache_timeout": "detection_cache_timeout",
    "project_detector.max_cache_size": "detection_cache_size",
    "project_detector.deep_scan_enabled": "deep_scan",
    "project_detector.git_detection_enabled": "git_detection",
    "project_detector.workspace_detection_enabled": "workspace_detection",
    "project_detector.language_detection_enabled": "language_detection",
    "project_detector.custom_workspace_markers": "workspace_markers",
    "project_detector.ignore_patterns": "ignore_patterns",
}

STORE_KEYS = ("database", "sqlite.database_path", "redis.host", "redis.password", "redis.db")

WITHOUT_EFFECT = {
    (
        "sqlite.max_connections",
        "sqlite.max_idle_connections",
        "sqlite.connection_max_lifetime",
        "redis.pool_size",
    ): "There is no pool: a process keeps one connection for reading and one for writing.",
    (
        "embedding.cache_size",
        "performance.cache_embeddings",
    ): "Vectors are stored with their memories, so there is no cache of them to size.",
    ("embedding.batch_size",): "Passages are embedded singly, so a query never waits for a batch.",
    ("performance.compression_enabled",): "Text is stored as it was given.",
    (
        "performance.async_processing",
    ): "Silent and long writes are always embedded in the background.",
    (
        "performance.enable_metrics",
        "performance.metrics_interval",
    ): "Calls are always counted, and the figures are worked out when asked for.",
    ("session_manager.session_cache_size",): "Every session of an open project is held in memory.",
    (
        "mcp.server_name",
        "mcp.version",
        "mcp.description",
    ): "The server gives its own name and version. You name it in your client's configuration.",
}


def from_yaml(path: Path, text: str) -> Layer:
    keys, layer = _parse_yaml(path, text), Layer(str(path.parent))
    for key, value in keys.items():
        if key in KEYS:
            layer.set(KEYS[key], value, f"{key} in {path}")
        elif key not in STORE_KEYS:
            layer.unused.append(key)
    if store := _store_address(path, keys):
        layer.set("store", store, f"database in {path}")
    return layer


def _parse_yaml(path: Path, text: str) -> dict[str, Any]:
    """The file's values, by dotted key.

    Values stay text, so that a password such as 0123 or `no` is not converted.
    """
    import yaml

    try:
        document = yaml.load(text, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        # Its own message would quote a line, secret or not.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise InvalidInput(f"Cannot read {path} as YAML{where}. Correct it.") from None
    if not isinstance(document, dict):
        raise InvalidInput(f"{path} should hold keys such as `memory:`. Correct it.")
    keys: dict[str, Any] = {}
    for section, content in document.items():
        if isinstance(content, dict):
            keys |= {f"{section}.{key}": value for key, value in content.items()}
        else:
            keys[section] = content
    return {key: value for key, value in keys.items() if value not in ("", "~", "null")}


def _store_address(path: Path, keys: dict[str, Any]) -> str | None:
    if odd := [key for key in STORE_KEYS if not isinstance(keys.get(key, ""), str)]:
        raise InvalidInput(f"{odd[0]} in {path} must be one value. Correct it.")
    database = keys.get("database", "sqlite").casefold()
    if database == "sqlite":
        theirs = PurePath(keys.get("sqlite.database_path", ""))  # which holds AIMem's own tables
        return str(theirs.with_name(f"byheart-{theirs.name}")) if theirs.name else None
    if database != "redis":
        raise InvalidInput(f"database in {path} must be sqlite or redis. Correct it.")
    login = f":{quote(keys['redis.password'], safe='')}@" if "redis.password" in keys else ""
    return f"redis://{login}{keys.get('redis.host', 'localhost:6379')}/{keys.get('redis.db', 0)}"

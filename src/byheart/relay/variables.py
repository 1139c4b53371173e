"""The variables of other memory systems that byheart understands, and the settings they set."""

_CONSOLIDATION = (
    "consolidation_enabled",
    "decay_enabled",
    "associations_enabled",
    "clustering_enabled",
    "compression_enabled",
    "forgetting_enabled",
    "retention_critical",
    "retention_reference",
    "retention_standard",
    "retention_temporary",
    "association_min_similarity",
    "association_max_similarity",
    "association_max_pairs",
    "clustering_min_size",
    "clustering_algorithm",
    "compression_max_length",
    "compression_preserve_originals",
    "forgetting_relevance_threshold",
    "forgetting_access_threshold",
    "schedule_daily",
    "schedule_weekly",
    "schedule_monthly",
    "schedule_quarterly",
    "schedule_yearly",
)

ALIASES = {
    "AIVM_DEDUP_THRESHOLD": "duplicate_threshold",
    "HF_ENDPOINT": "model_mirror",
    **{f"MCP_{setting.upper()}": setting for setting in _CONSOLIDATION},
}

FILE_ONLY_ALIASES = {
    "AIVM_DB_DIR": "store",
    "MEMORY_BACKEND": "store",
    "MONGO_CONNECTION_STRING": "store",
    "MONGO_DATABASE": "store",
    "MONGO_COLLECTION": "store",
    "MCP_CONSOLIDATION_ARCHIVE_PATH": "consolidation_archive_path",
}
"""These name a database or a folder. In a shell they usually belong to the user's own program."""

TOOLS_VARIABLE = "BYHEART_TOOLS"
"""Stands for `byheart mcp --tools`."""

FILE_OPTIONS = {"--config": "BYHEART_CONFIG", "--env-file": "BYHEART_ENV_FILE"}
"""Each option only sets its variable, which is how the daemon and hooks learn of the file."""

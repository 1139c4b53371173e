"""Where byheart keeps its files."""

import os

PATH_SETTINGS = ("home", "store", "models", "model", "consolidation_archive_path")


def home_folder(variables: dict[str, str] | None = None) -> str:
    """`BYHEART_HOME`, else `~/.byheart`.

    `XDG_*` is ignored on purpose: some clients drop it from a server's environment, and two
    agents would then see two memories.
    """
    given = (os.environ if variables is None else variables).get("BYHEART_HOME")
    return absolute(given or "~/.byheart")


def absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def config_file(home: str | None = None) -> str:
    return os.path.join(home or home_folder(), "config.toml")


def is_relative_path(setting: str, value: str) -> bool:
    if setting == "model":  # anything else is a model's name
        return value.startswith(".")
    return "://" not in value and not os.path.isabs(os.path.expanduser(value))

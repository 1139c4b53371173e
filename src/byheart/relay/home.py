"""Where byheart keeps its files."""

import os

PATH_SETTINGS = ("store", "models", "model")


def home_folder() -> str:
    """`BYHEART_HOME`, else `~/.byheart`.

    `XDG_*` is ignored on purpose: some clients drop it from a server's environment, and two
    agents would then see two memories.
    """
    return os.path.abspath(os.path.expanduser(os.environ.get("BYHEART_HOME") or "~/.byheart"))


def config_file() -> str:
    return os.path.join(home_folder(), "config.toml")


def is_relative_path(setting: str, value: str) -> bool:
    if setting == "model":  # anything else is a model's name
        return value.startswith(".")
    return "://" not in value and not os.path.isabs(os.path.expanduser(value))

"""Where byheart keeps its files."""

import os


def home_folder() -> str:
    """`BYHEART_HOME`, else `~/.byheart`.

    `XDG_*` is ignored on purpose: some clients drop it from a server's environment, and two
    agents would then see two memories.
    """
    return os.path.abspath(os.path.expanduser(os.environ.get("BYHEART_HOME") or "~/.byheart"))


def config_file() -> str:
    return os.path.join(home_folder(), "config.toml")

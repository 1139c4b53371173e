"""Shows and sets a folder's policy in config.toml."""

from contextlib import closing
from pathlib import Path

import tomlkit

from byheart.errors import InvalidInput
from byheart.host.host import Host
from byheart.memory.context import Context
from byheart.relay import link, residents
from byheart.relay.home import config_file
from byheart.settings import Policy, load_settings


def policy_of(folder: Path) -> Policy:
    with closing(Host()) as host:
        caller = host.caller(link.request("policy", project_dir=str(folder)))
        return Context(host.engine(), caller).policy


def set_policy(folder: Path, policy: str) -> None:
    load_settings()  # a file that does not parse is reported, and left alone
    path = Path(config_file()).resolve()
    try:
        config = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
        folders = config.setdefault("folders", tomlkit.table())
        same = [name for name in folders if Path(name).expanduser().resolve() == folder]
        folders[same[-1] if same else str(folder)] = policy
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_suffix(".new")
        draft.touch(mode=0o600)
        draft.write_text(tomlkit.dumps(config), encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}. Check its folder.") from None
    residents.stop_all()  # open windows would keep the old policy

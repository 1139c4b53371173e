"""Shows and sets a folder's policy in config.toml."""

from contextlib import closing
from pathlib import Path

import tomlkit

from byheart.agents.setup.files import File
from byheart.agents.setup.plan import reporting
from byheart.files import expanded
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
    path = Path(config_file())
    with reporting(path):
        file = File(path)
        config = tomlkit.parse(file.text or "")
        folders = config.setdefault("folders", tomlkit.table())
        same = [name for name in folders if (path.parent / expanded(name)).resolve() == folder]
        folders[same[-1] if same else str(folder)] = policy
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.text = tomlkit.dumps(config)
        file.save(0o600)
    residents.stop_all()  # open windows would keep the old policy

"""Shows and sets a folder's policy in config.toml."""

from contextlib import closing
from pathlib import Path

import tomlkit

from byheart.app import App
from byheart.history.cache import HistoryCache
from byheart.install.files import ConfigFile
from byheart.install.plan import explain_config_errors
from byheart.projects.policies import Policies, path_key
from byheart.relay import daemons
from byheart.relay.home import config_file
from byheart.runtime.files import expand_home
from byheart.settings import Policy, load_settings


def policy_of(folder: Path) -> tuple[Policy, list[Policy]]:
    """The strictest policy that holds there, and every restriction."""
    with closing(App()) as app, app.call(app.local_caller(folder), wait=0) as context:
        return context.policy, sorted(context.restrictions)


def set_policy(folder: Path, policy: str) -> None:
    """A restriction is added to those that the folder has. `on` replaces them."""
    settings = load_settings()  # a file that does not parse is reported, and left alone
    former = set(map(path_key, Policies(settings).former_paths(folder)))
    path = Path(config_file())
    with explain_config_errors(path):
        file = ConfigFile(path)
        config = tomlkit.parse(file.text or "")
        folders = config.setdefault("folders", tomlkit.table())
        keys = {name: path_key((path.parent / expand_home(name)).resolve()) for name in folders}
        same = [name for name, key in keys.items() if key == path_key(folder)]
        given = [folders[name].unwrap() for name in same]
        held = {name for value in given for name in ([value] if isinstance(value, str) else value)}
        policies = sorted({policy} if policy == "on" else {policy} | (held - {"on"}))
        for name in same or [str(folder)]:
            folders[name] = policies if len(policies) > 1 else policy
        for name, key in keys.items():  # an `on` that it had before a rename is replaced too
            if key in former and name not in same and folders[name] == "on":
                del folders[name]
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.text = tomlkit.dumps(config)
        file.save(0o600)
    daemons.stop_all()  # open windows would keep the old policy
    with closing(App()) as app:  # which records the projects in the folder, before it is renamed
        app.engine.privacy.confined_projects()
    if policy in ("no-capture", "off"):
        # Also of a repository above the folder, which is read again without the folder's commits.
        HistoryCache(settings.home).drop_repositories(
            lambda git: git.is_relative_to(folder) or folder.is_relative_to(git.parent)
        )

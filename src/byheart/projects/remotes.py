"""The spellings of a git remote's URL."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

# The user part is greedy, because passwords are pasted with `@` and `/` in them.
_URL = re.compile(
    r"(?P<scheme>[\w+.:-]+://)(?:[^/:]*:(?!\d+/).*@|[^/]*@)?"
    r"(?P<host>\[[^]]*]|[^/:]*)(?P<port>:\d*)?(?P<path>[^?#]*)"
)
_LONGEST_URL = 2000
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[^/\\:]{2,}):(?P<path>.*)")
_SAME_REPOSITORY = (
    (r"^(?:ssh|altssh|www)\.", ""),
    (r"^(github\.com|gitlab\.com|bitbucket\.org)[-_][^/]*", r"\1"),  # a second SSH account
    (r"^(?:dev\.azure|vs-ssh\.visualstudio)\.com/v3/", "dev.azure.com/"),
    (r"^([^./]+)\.visualstudio\.com/(?:defaultcollection/)?", r"dev.azure.com/\1/"),
    (r"/_git/", "/"),
    (r"^([^/]+)/scm/(?=[^/]+/)", r"\1/"),  # Bitbucket Server over HTTPS
    (r"/?\.git$", ""),
)


@dataclass(frozen=True, slots=True)
class Remote:
    url: str
    """Without credentials."""
    key: str
    """Equal for all spellings of one repository."""


def network_remote(url: str) -> Remote | None:
    """None if the URL names a folder on this machine."""
    if url.startswith("file://") or len(url) > _LONGEST_URL:
        return None
    if parts := _URL.match(url):
        shown = "".join(parts.groups(""))
    elif parts := _SCP.match(url):
        shown = ("git@" if url.startswith("git@") else "") + ":".join(parts.groups())
    else:
        return None
    key = f"{parts['host']}/{unquote(parts['path']).strip('/')}".lower()
    for spelling, usual in _SAME_REPOSITORY:
        key = re.sub(spelling, usual, key)
    return Remote(shown, key)

"""What one source of settings says."""

import os
import re
from dataclasses import dataclass, field
from typing import Any

from byheart.errors import InvalidInput
from byheart.relay.home import PATH_SETTINGS, is_relative_path

_MISTYPED = re.compile(
    r"(?!.*://)\s*(?:(?:postgres(?:ql)?|rediss?|mongodb(?:\+srv)?|chroma|https?)(?::|//)"
    r"|[^/\\@]*:[^/\\]*@|(?:.*[\s;])?(?:host|password)=)",
    re.IGNORECASE,
)
"""A URL that lacks its scheme or a slash, or a driver's `host=... password=...`."""


def refuse_mistyped_url(store: str, origin: str) -> None:
    """As a path it would make a new, empty store, with the password in its name."""
    if _MISTYPED.match(store):
        raise InvalidInput(
            f"The store in {origin} looks like the address of a database, but is no URL. "
            "Write it as SCHEME://USER:PASSWORD@HOST:PORT/DATABASE."
        )


@dataclass
class Layer:
    folder: str = ""
    """What its relative paths start from. Empty for the current folder."""
    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    """Its keys that have no effect."""

    def set(self, setting: str, value: Any, origin: str) -> None:
        """A relative path is made absolute, so that it names one place from every project."""
        if setting == "store":
            refuse_mistyped_url(str(value), origin)
        if setting == "folders" and isinstance(value, dict):
            value = {self._placed(setting, folder): policy for folder, policy in value.items()}
        elif setting in PATH_SETTINGS:
            value = self._placed(setting, value)
        self.values[setting], self.origins[setting] = value, origin

    def _placed(self, setting: str, value: Any) -> Any:
        if isinstance(value, str) and is_relative_path(setting, value):
            return os.path.abspath(os.path.join(self.folder, value))  # noqa: PTH100, PTH118
        return value

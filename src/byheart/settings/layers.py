"""What one source of settings says."""

import os
from dataclasses import dataclass, field
from typing import Any

from byheart.relay.home import PATH_SETTINGS, is_relative_path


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
        if setting in PATH_SETTINGS and isinstance(value, str) and is_relative_path(setting, value):
            value = os.path.abspath(os.path.join(self.folder, value))  # noqa: PTH100, PTH118
        self.values[setting], self.origins[setting] = value, origin

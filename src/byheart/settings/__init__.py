"""Every setting, read in one place."""

from byheart.settings.fields import Policy, Settings
from byheart.settings.loading import load_settings, settings_under

__all__ = ["Policy", "Settings", "load_settings", "settings_under"]

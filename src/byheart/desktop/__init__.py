"""`byheart desktop`: the dashboard in a window of its own, and its entry in the system's menu."""

import sys
from pathlib import Path

ICON = Path(__file__).with_name(
    {"darwin": "byheart.icns", "win32": "byheart.ico"}.get(sys.platform, "byheart.png")
)

"""The subjects on which a scan can store a note."""

from typing import Literal, get_args

Area = Literal[
    "architecture", "api", "database", "frontend", "backend", "security", "testing", "config"
]
AREAS: tuple[Area, ...] = get_args(Area)

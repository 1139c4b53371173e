"""Where the dashboard's bundle is. The build runs this file too, so it imports nothing of ours."""

import hashlib
import os
from pathlib import Path

FOLDER = Path(__file__).with_name("static")
PREFIX = "vendor/bundle-"


def bundle_folder() -> Path:
    """Named after all that goes into it: a browser may keep it for good, and after an edit of
    the source there is none."""
    digest = hashlib.sha256()
    for root, folders, names in os.walk(FOLDER):
        # Of the libraries, their stamp is enough.
        folders[:] = [] if root == str(FOLDER / "vendor") else sorted(folders)
        for name in sorted(name for name in names if not name.startswith(".")):
            digest.update(name.encode() + Path(root, name).read_bytes())
    return FOLDER / f"{PREFIX}{digest.hexdigest()[:16]}"

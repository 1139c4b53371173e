"""The import contracts see import statements. This sees a module that is named in a string."""

import re
from pathlib import Path

import byheart


def test_only_the_catalog_names_the_package():
    root = Path(byheart.__file__).parent
    naming = {
        file.relative_to(root).parts[0]
        for file in root.rglob("*.py")
        if re.search(r"""byheart\.compat|["']\.?compat[."']""", file.read_text("utf-8"))
    }
    assert naming == {"catalog.py", "compat"}

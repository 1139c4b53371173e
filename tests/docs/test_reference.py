import runpy
from pathlib import Path

from byheart.settings import Settings


def test_the_generated_pages_are_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/reference.py"))
    stale = [
        page.name for page, text in script["pages"]().items() if page.read_text("utf-8") != text
    ]
    assert not stale, "Run `python scripts/reference.py`."


def test_every_setting_is_described():
    assert [name for name, field in Settings.model_fields.items() if not field.description] == []

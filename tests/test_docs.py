"""The Python examples in the docs run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    ("page", "printed"), [("README.md", "Dramatiq"), ("docs/usage.md", "half")]
)
def test_the_python_example_runs(page, printed, real_model, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    exec(example, {})
    assert printed in capsys.readouterr().out


def test_every_link_leads_to_a_file_and_every_page_is_linked():
    linked = {
        (page.parent / target).resolve()
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", page.read_text("utf-8"))
    }
    assert [file for file in linked if not file.exists()] == []
    assert set(PAGES[1:]) <= linked

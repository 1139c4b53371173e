"""Print the dashboard's messages as a gettext template: python scripts/messages.py > FILE.pot"""

import re
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import extract
from babel.messages.pofile import write_po

STATIC = Path(__file__).parents[1] / "src/byheart/web/static"
KEYWORDS = {"t": None, "tn": (1, 2)}

_STRING = r"""\s*(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')\s*"""
_CALL = re.compile(r"(?<![\w.$])(?<!function )tn?\(")
_LITERAL_CALL = re.compile(rf"(?:t\({_STRING}|tn\({_STRING},{_STRING})(?=[,)])")


def sources() -> list[Path]:
    return sorted(set(STATIC.rglob("*.js")) - set((STATIC / "vendor").rglob("*.js")))


def messages_in(path: Path) -> Iterator[tuple[int, str | tuple[str, ...]]]:
    """Babel loses its place in nested template literals, so it is given each call alone."""
    source = path.read_text("utf-8")
    for call in _CALL.finditer(source):
        line = source.count("\n", 0, call.start()) + 1
        if not (literal := _LITERAL_CALL.match(source, call.start())):
            raise ValueError(f"{path}:{line}: a message must be a literal string.")
        [(_, message, *_)] = extract("javascript", BytesIO(f"{literal[0]})".encode()), KEYWORDS)
        yield line, message


def template() -> Catalog:
    catalogue = Catalog(project="byheart")
    for path in sources():
        for line, message in messages_in(path):
            catalogue.add(message, locations=[(path.relative_to(STATIC).as_posix(), line)])
    return catalogue


if __name__ == "__main__":
    write_po(sys.stdout.buffer, template(), include_lineno=False)

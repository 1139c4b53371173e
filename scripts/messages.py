"""Bring the catalogues in src/byheart/locales up to date with the source.

    python scripts/messages.py

New messages are left empty and reworded ones marked fuzzy, for a translator to finish.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from io import BytesIO, StringIO
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import extract
from babel.messages.pofile import read_po, write_po

from byheart.locales import LANGUAGES, Domain, Language, catalogue_path
from byheart.operations import guidance

STATIC = Path(__file__).parents[1] / "src/byheart/web/static"
KEYWORDS = {"t": None, "tn": (1, 2)}

HEADER = "# Model-translated from English. No native speaker has reviewed it."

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


def dashboard_template() -> Catalog:
    catalogue = Catalog(project="byheart")
    for path in sources():
        for line, message in messages_in(path):
            catalogue.add(message, locations=[(path.relative_to(STATIC).as_posix(), line)])
    return catalogue


def rules_template() -> Catalog:
    catalogue = Catalog(project="byheart")
    for line in "\n".join(guidance.TEXTS).splitlines():
        if any(map(str.isalpha, line)):
            catalogue.add(line)
    return catalogue


TEMPLATES = {"dashboard": dashboard_template, "rules": rules_template}


def read(language: Language, domain: Domain) -> Catalog:
    if (path := catalogue_path(language, domain)).exists():
        return read_po(StringIO(path.read_text("utf-8-sig")), abort_invalid=True)
    return Catalog(
        path.parents[1].name,
        header_comment=HEADER,
        project="byheart",
        version="0",
        fuzzy=False,
        msgid_bugs_address="none",
        last_translator="a language model",
        language_team="none",
        revision_date=datetime.now(UTC),
    )


def write(catalogue: Catalog, language: Language, domain: Domain) -> None:
    (path := catalogue_path(language, domain)).parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        write_po(file, catalogue, width=None, no_location=True, ignore_obsolete=True)


def main() -> None:
    for domain, make_template in TEMPLATES.items():
        template = make_template()
        for language in LANGUAGES[1:]:
            catalogue = read(language, domain)
            catalogue.update(template, update_creation_date=False)
            write(catalogue, language, domain)
            if left := [
                one for one in catalogue if one.fuzzy or not (one.string and all(one.string))
            ]:
                print(f"{catalogue_path(language, domain)}: {len(left)} to translate")


if __name__ == "__main__":
    main()

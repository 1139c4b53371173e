"""The languages of the rules and the dashboard, and their gettext catalogues."""

from functools import cache
from pathlib import Path
from typing import Literal, get_args

Language = Literal["en", "zh-CN", "zh-TW", "es", "de", "fr", "ja"]
Domain = Literal["dashboard", "rules"]

LANGUAGES: tuple[Language, ...] = get_args(Language)


def language_named(name: str) -> Language | None:
    """Takes `zh_cn` for `zh-CN`."""
    spelled = name.strip().replace("_", "-").casefold()
    return next((code for code in LANGUAGES if code.casefold() == spelled), None)


def catalogue_path(language: Language, domain: Domain) -> Path:
    return Path(__file__).parent / language.replace("-", "_") / "LC_MESSAGES" / f"{domain}.po"


@cache
def translations(language: Language, domain: Domain) -> dict[str, str | tuple[str, ...]]:
    """From each English message, or its singular, to its translation or its plural forms."""
    if language == "en":
        return {}
    import polib

    catalogue = polib.pofile(catalogue_path(language, domain).read_text(encoding="utf-8-sig"))
    return {
        message.msgid: message.msgstr or tuple(message.msgstr_plural.values())
        for message in catalogue.translated_entries()
    }

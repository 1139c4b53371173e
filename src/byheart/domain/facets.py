"""Facets: the exact labels by which an index filters memories. Their spelling is stored."""

from typing import TYPE_CHECKING, NewType

if TYPE_CHECKING:
    from byheart.domain.records import Form, MemoryType

Facet = NewType("Facet", str)

ANCHORED = Facet("anchored")
ARCHIVED = Facet("archived")
GUARD = Facet("guard")
IN_A_SUBTREE = Facet("subtree")
PINNED = Facet("pinned")
REWORDED = Facet("reworded")
TRIGGERED = Facet("triggered")


def form(name: "Form") -> Facet:
    return Facet(f"form:{name}")


def memory_type(name: "MemoryType") -> Facet:
    return Facet(f"type:{name}")


def tag(name: str) -> Facet:
    return Facet(f"tag:{name}")


def cites(id: str) -> Facet:
    return Facet(f"cites:{id}")


def follows(id: str) -> Facet:
    return Facet(f"follows:{id}")


def session(id: str) -> Facet:
    return Facet(f"session:{id}")


def subtree(folder: str) -> Facet:
    return Facet(f"subtree:{folder}")


def trigger(on: str, word: str, *, derived: bool) -> Facet:
    """A trigger on a command, file or error, every match of which holds `word`."""
    return Facet(f"{'quotes' if derived else 'on'}:{on}:{word}")


def anchor(path: str) -> Facet:
    return Facet(f"anchor:{path}")


def code_name(name: str) -> Facet:
    return Facet(f"name:{name}")


def sketch(line_hash: str) -> Facet:
    """A line of an anchor's file, by which the file is found under another name."""
    return Facet(f"sketch:{line_hash}")

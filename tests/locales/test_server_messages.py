"""Each error and notice that a page can show is worded for people, and so is translated."""

import ast
import importlib
import inspect
import re

import messages

from byheart import catalog
from byheart.errors import ByheartError
from byheart.hooks.core import _HEADINGS
from byheart.importers import systems
from byheart.memory.search import MODEL_MISSING
from byheart.stores.sqlite import _RESTORE

BELOW_OPERATIONS = """
    auth.credentials auth.logins consolidation.runner importers.input importers.pipeline
    consolidation.phases history.lookup hooks.journal importers.fields memory.anchors.checks
    memory.anchors.notes memory.context memory.drafts memory.edit memory.erase memory.history
    memory.read memory.review memory.search memory.triggers memory.write projects.names
    projects.registry sessions.timeline sync.apply sync.format sync.loader web.sign_in web.transfers
    work.board work.issues work.status work.tasks
"""
"""The modules that pages reach, beside those of the operations that they name."""

CSV_READER = (systems.read_csv, systems._header, systems._rows)

NEVER_SHOWN = (
    # Tokens are made on the command line.
    "The token must be",
    "There is a token",
    "There is no token",
    "This is a token",
    "`name` must be",
    "`owner` must be",
    # It names a file, so a page is told only that the store failed.
    "Cannot use {}:",
    # These are the cause within "`created_at` cannot be read".
    "{} is a number. Format",
    "{} is not a date",
    # Arguments that a page always gives rightly, or never gives.
    "A merge needs",
    "A note cannot supersede itself",
    "A remote caller cannot",
    "Give either `around`",
    "Give one of `code`",
    "No note is named",
    "Nothing to change",
    "The filter is empty",
    "There is nothing to update",
    "`anchors` need",
    "`confirm` is not",
    "`created_at` is",
    "`guard` needs",
    "`{}` is required to",
    # Hints for an agent, which `explain` turns off, and recall by id or with more effort.
    "Check stale notes",
    "The bodies of commits",
    "{} well; these",
    "Perhaps none of these",
    "Not found:",
    "This recall took",
    "Saved a rule from",
    "{} more, from offset",
    # Imports of other programs' stores, and calls from a folder.
    "A project now has",
    "Brought in",
    "{} rows were left out",
    "Cannot read the database",
    "Cannot read the project's folder",
    "Cannot unpack",
    "The clone {} has",
    "Left out links",
    "Left out {}",
    "Some issues have",
    "The table has no",
    "{} has no table",
    "{} is confined and gone",
)
"""How the messages start that answer a call which no page makes."""


def wordings():
    """The patterns of lib/server_messages.js, which are its quoted keys."""
    source = (messages.STATIC / "lib/server_messages.js").read_text("utf-8")
    return {
        start: re.compile(
            re.sub(r"\\\{\w+\\\}", ".+?", re.escape(start)).replace(r"\$", "$"),
        )
        for start in re.findall(r'^    "(.+?)":', source, re.MULTILINE)
    }


def code_behind_pages():
    """Each module's names with its statements, but for the operations that no page calls."""
    pages = "".join(path.read_text("utf-8") for path in messages.sources())
    operations = catalog.all_operations()
    unused = {name for name in operations if not re.search(rf'(?:\(|\[|=|[?:] )\s*"{name}"', pages)}
    modules = {importlib.import_module(f"byheart.{name}") for name in BELOW_OPERATIONS.split()}
    named = {inspect.getmodule(operations[name].function) for name in operations.keys() - unused}
    csv = ast.parse("\n".join(map(inspect.getsource, CSV_READER)))
    yield vars(systems), csv
    for module in modules | named:
        for statement in ast.parse(inspect.getsource(module)).body:
            if module not in named or getattr(statement, "name", None) not in unused:
                yield vars(module), statement


def spellings(node, names):
    """The texts that an expression can give, with `{}` for what is not a constant."""
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.Name(id=name) if isinstance(names.get(name), str):
            return [names[name]]
        case ast.IfExp():
            return spellings(node.body, names) + spellings(node.orelse, names)
        case ast.FormattedValue():
            return spellings(node.value, names)[:1] or ["{}"]
        case ast.JoinedStr():
            return ["".join(spellings(part, names)[0] for part in node.values)]
    return []


def server_messages():
    found = {MODEL_MISSING, f"Cannot read the store memory.db: it is damaged. {_RESTORE}"}
    for names, statement in code_behind_pages():
        errors = {
            name
            for name, value in names.items()
            if inspect.isclass(value) and issubclass(value, ByheartError)
        }
        for node in ast.walk(statement):
            if isinstance(node, ast.Call) and node.args:
                callee = ast.unparse(node.func).rpartition(".")[2]
                if callee in {*errors, "notice", "skip", "Unreadable", "__init__"}:
                    found.update(spellings(node.args[0], names))
                elif callee == "Verdict" and node.args[1:]:
                    found.update(spellings(node.args[1], names))
            match node:  # problems that are listed, and not raised
                case ast.Return(value=ast.List(elts=[only])):
                    said = (text.removeprefix("{}: ") for text in spellings(only, names))
                    found.update(text for text in said if text.endswith("."))
    return found


def test_each_message_that_a_page_can_show_is_worded_for_people():
    patterns = wordings().values()
    missing = [
        text
        for text in sorted(server_messages())
        if not text.startswith(NEVER_SHOWN) and not any(each.match(text) for each in patterns)
    ]
    assert missing == [], "Add each to lib/server_messages.js, or else to NEVER_SHOWN."


def test_each_wording_is_for_a_message_that_the_server_has():
    texts = server_messages()
    unused = [start for start, each in wordings().items() if not any(map(each.match, texts))]
    assert unused == []


def test_each_reason_for_a_delivery_has_a_label():
    source = (messages.STATIC / "lib/labels.js").read_text("utf-8")
    labels = re.search(r"deliveryReasons = (.*?)\}\);", source, re.DOTALL)[1]
    assert set(re.findall(r"(\w+): t\(", labels)) == {"briefing", *_HEADINGS}

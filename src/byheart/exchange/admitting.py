"""What a record from a store's client must be, so that it cannot harm what others read."""

import re
from itertools import chain

from pydantic import ValidationError
from pydantic_core import from_json

from byheart.errors import InvalidInput, NotAllowed
from byheart.exchange.checking import check_as_written
from byheart.exchange.lines import Line, first_fault
from byheart.kinds import kind_named
from byheart.lifecycle.ledger import Ledger
from byheart.memory.context import Context
from byheart.merge import is_displaced
from byheart.projects import Project, names
from byheart.projects.project import Retired
from byheart.projects.session import Session, record_id
from byheart.records import Record, derived_id, user_space
from byheart.search.encodings import Encoding
from byheart.work.items import Erased, Status
from byheart.work.status import status_id

NUMBERS_TRIED = 10_000


def check_form(context: Context, record: Record, before: Record | None) -> None:
    try:
        fields = {name: getattr(record, name) for name in Record.__slots__ if name != "blob"}
        check_as_written(Line(**fields | {"body": from_json(record.body)}), record.body)
        if record.kind == "encoding" and not record.erased:
            _check_encoding(context, record.read(Encoding))
        if record.kind == "ledger":
            _check_ledger(context, record)
    except InvalidInput:
        raise
    except ValidationError as error:
        raise InvalidInput(first_fault(error)) from None
    except (ValueError, TypeError):
        raise InvalidInput("body: is not JSON.") from None
    if not re.fullmatch(rf"{re.escape(kind_named(record.kind).id_prefix)}[\w.-]+", record.id):
        raise InvalidInput(f"id: is not that of a record of kind {record.kind}.")
    if before and before.kind != record.kind:
        raise InvalidInput("kind: a record keeps its kind.")


def check_claims(context: Context, record: Record, before: Record | None) -> None:
    """A caller who is limited to some projects takes no id, name or remote of another."""
    if (allowed := context.caller.allowed_projects) is None:
        return
    if record.kind == "project":
        fair = _leaves_others_alone(context, record, before)
    else:
        fair = before is not None or _has_own_id(context, record, allowed)
    if not fair:
        raise NotAllowed(f"{record.id} claims what may be another project's.")


def _check_encoding(context: Context, encoding: Encoding) -> None:
    model = context.engine.model
    is_ours = model.on_disk and encoding.model == model.fingerprint
    if not encoding.passages or (is_ours and encoding.width != model.load().width):
        raise InvalidInput("body: is not an encoding that its model makes.")


def _check_ledger(context: Context, record: Record) -> None:
    owner = context.caller.owner
    if (record.id, record.space) != (derived_id("ledger", owner), user_space(owner)):
        raise InvalidInput("id: a ledger is its owner's, in that owner's space.")
    record.read(Ledger)


def _has_own_id(context: Context, record: Record, allowed: frozenset[str]) -> bool:
    """Derived ids can be worked out for any project, whose own write would then fail."""
    if record.kind == "session":
        return not record.erased and record.id == record_id(record.space, record.read(Session).id)
    if record.kind == "status":
        owner, space = record.owner, record.space
        return not record.erased and record.id == status_id(space, owner, record.read(Status).tree)
    if not kind_named(record.kind).numbered:
        return True
    if is_displaced(record):
        return True
    # An item keeps its id when it is renumbered, or its project is merged.
    project = context.engine.projects.get(record.space)
    spaces = {*allowed, *(project.former_ids if project else ())}
    numbers = chain([record.read(Erased).number], range(NUMBERS_TRIED))
    return any(record.id == derived_id(record.kind, s, str(n)) for n in numbers for s in spaces)


def _leaves_others_alone(context: Context, record: Record, before: Record | None) -> bool:
    if record.erased:
        heir = record.read(Retired).merged_into
        return heir is None or context.may_see(heir)
    new = record.read(Project)
    old = before.read(Project) if before and not before.erased else None
    added = _marks(new) - (_marks(old) if old else set())
    others = (one for one in context.engine.projects.all() if not context.may_see(one.id))
    inherited = set(new.former_ids) - set(old.former_ids if old else ())
    return all(map(context.may_see, inherited)) and not any(added & _marks(one) for one in others)


def _marks(project: Project) -> set[str]:
    """All by which a name or a checkout could be taken for this project."""
    marks = {names.folded(name) for name in (project.name, *project.former_names)}
    for seen in project.checkouts:
        place = f"{seen.origin}:{seen.path}"
        marks.update(filter(None, (seen.remote, seen.git_stamp, seen.folder_stamp, place)))
    return marks

"""What an agent is told at the start of a context, within a budget of tokens."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from byheart.domain import facets
from byheart.domain.records import derived_id
from byheart.history import resuming
from byheart.history.lessons import Lessons
from byheart.hooks import notes
from byheart.hooks.notes import DELIVERABLE, DeliveryItem, count_tokens, wrap
from byheart.memory.context import Context, in_tree, within
from byheart.memory.search import Sources
from byheart.memory.stored import StoredMemory
from byheart.search import CURRENT_NOTES, Filter
from byheart.text.strings import clip
from byheart.work.status import open_work, read_status, status_lines

LONGEST_LINE = 300


def status_items(context: Context) -> list[DeliveryItem]:
    """This worktree's status. Another worktree's would send the agent after another's task."""
    own = read_status(context)[0] if context.project else None
    if own is None:
        return []
    day = own.updated_at.astimezone(context.caller.zone).date()
    lines = (clip(line, LONGEST_LINE) for line in status_lines(own))
    return [_item(f"{day} {line}") for line in lines]


def open_items(context: Context) -> list[DeliveryItem]:
    return list(map(_item, open_work(context))) if context.project else []


def _item(line: str) -> DeliveryItem:
    """The id is a digest, so that the log of deliveries keeps none of the text."""
    return DeliveryItem(derived_id("work", line), f"- {line}")


def stop_items(context: Context, session: str) -> list[DeliveryItem]:
    """Where work stopped, and then a line for each of a few other conversations."""
    if not (found := resuming.find_conversations(context, session)):
        return []
    texts = [resuming.describe_stop(context, found[0])]
    texts += [resuming.describe_briefly(context, other) for other in found[1:]]
    return [
        DeliveryItem(conversation.task[0].id, text, "stopped")
        for conversation, text in zip(found, texts, strict=True)
    ]


def slip_items(context: Context, unless_made_in: str | None = None) -> list[DeliveryItem]:
    if not context.engine.settings.earlier_work:
        return []
    return [
        notes.episode_item(context, known.stored)
        for known in Lessons(context).find_slips()
        if unless_made_in not in known.sessions
    ]


STOP_HEADING = "Where work in this folder stopped"
SLIP_HEADING = "Commands that went wrong here"
LONGEST_NOTE = 600
RULE_FACETS = (*map(facets.tag, ("rule", "correction", "convention")), facets.GUARD)
_FRAME_TOKENS = 90


@dataclass(frozen=True, slots=True)
class Section:
    heading: str
    items: Callable[[Sources], Iterable[DeliveryItem]]
    """The most important first. What the budget has no room for is left out."""


@dataclass(frozen=True, slots=True)
class Briefing:
    text: str
    items: list[DeliveryItem]
    other_notes: int


def _notes(filter: Filter, count: int = 40) -> Callable[[Sources], list[DeliveryItem]]:
    def items(sources: Sources) -> list[DeliveryItem]:
        here = sources.newest(filter.without(facets.IN_A_SUBTREE), count)
        if place := in_tree(sources.context):
            local = sources.newest(filter.having(facets.IN_A_SUBTREE), None)
            here[:0] = [note for note in local if within(place, note.memory.subtree or "")]
        return _items_of(sources, here[:count])

    return items


def _user_wide(sources: Sources) -> list[DeliveryItem]:
    own = Sources(sources.context, sources.context.spaces("user"))
    return _items_of(own, own.newest(CURRENT_NOTES, 10))


def _items_of(sources: Sources, found: list[StoredMemory]) -> list[DeliveryItem]:
    hits = notes.deliverable(sources, found)
    return [notes.item_of(sources.context, hit, LONGEST_NOTE) for hit in hits]


_RULE_SECTIONS = [
    Section("Pinned", _notes(DELIVERABLE.having(facets.PINNED))),
    Section("Rules", _notes(DELIVERABLE.having_any(RULE_FACETS))),
    Section("Preferences", _notes(DELIVERABLE.having(facets.tag("preference")))),
    Section("About the user", _user_wide),
]
"""All that a subagent is told: the state of work would draw it away from its task."""
SECTIONS = [
    *_RULE_SECTIONS,
    Section("Status", lambda sources: status_items(sources.context)),
    Section("Open work", lambda sources: open_items(sources.context)),
    Section("Recent decisions", _notes(DELIVERABLE.having(facets.memory_type("Decision")), 5)),
]


def brief(
    context: Context,
    tokens: int | None = None,
    is_news: Callable[[DeliveryItem], bool] = lambda _: True,
    session: str = "",
    *,
    for_subagent: bool = False,
) -> Briefing:
    """Each section gets a fair share of the budget first; what is left goes to them in order."""
    sources = notes.open_deliverable(context)
    waiting: dict[str, list[DeliveryItem]] = {}
    ids: set[str] = set()
    stop = [] if for_subagent else stop_items(context, session)
    from_history = [
        Section(STOP_HEADING, lambda _: stop[:1]),
        Section(SLIP_HEADING, lambda _: slip_items(context)),
        Section("Other recent conversations here", lambda _: stop[1:]),
    ]
    for section in _RULE_SECTIONS if for_subagent else (*SECTIONS, *from_history):
        unseen = (item for item in section.items(sources) if item.id not in ids)
        if fresh := list(filter(is_news, unseen)):
            waiting[section.heading] = fresh
            ids.update(item.id for item in fresh)
    room = (tokens or context.engine.settings.briefing_tokens) - _FRAME_TOKENS
    shown: dict[str, list[DeliveryItem]] = {heading: [] for heading in waiting}
    for share in (room // (2 * len(waiting) or 1), room):
        for heading, items in waiting.items():
            allowance = min(share, room)
            for item in list(items):
                heading_cost = 0 if shown[heading] else count_tokens(f"{heading}:")
                cost = count_tokens(item.text) + heading_cost
                if cost <= allowance or (cost <= room and not shown[heading]):
                    allowance, room = allowance - cost, room - cost
                    shown[heading].append(item)
                    items.remove(item)
    lines = [
        line
        for heading, items in shown.items()
        if items
        for line in (f"{heading}:", *(item.text for item in items))
    ]
    chosen = [item for items in shown.values() for item in items]
    others = sources.count(DELIVERABLE)
    of_notes = [item for section in SECTIONS for item in shown.get(section.heading, ())]
    others = max(0, others - sum(item.id[:2] in ("m_", "t_") for item in of_notes))
    if others:
        count = f"{others:,} more" if of_notes else f"{others:,}"
        lines.append(
            f"Memory holds {count} note{'s' * (others > 1)}, which the recall tool searches."
        )
    if sources.team and (waiting_files := sources.team.held_back):
        lines.append(
            f"Team notes held back: {waiting_files:,}. The user can run `byheart approve`."
        )
    return Briefing(wrap(lines), chosen, others)

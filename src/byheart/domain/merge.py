"""Two versions of one record become one. Every machine that meets the two gets the same."""

import hashlib
import json
import re
from dataclasses import replace
from typing import Any

from byheart.domain.kinds import Join, Kind, earliest, kind_named, latest
from byheart.domain.lineage import CONFLICTS, EVERY_FIELD, MOVED
from byheart.domain.records import Record

Fields = dict[str, Any]

_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)")


def reconcile(one: Record, other: Record) -> Record:
    """The version that holds the edits of both: one of the two itself, or a new one.

    An erasure beats every edit that did not know of it.
    """
    if one.revision == other.revision:
        return one
    ahead = [a for a, b in ((one, other), (other, one)) if a.ancestry.contains(b.ancestry)]
    if ahead:  # both are, where the same edits were merged in another order
        return max(ahead, key=lambda record: record.revision)
    loser, winner = sorted((one, other), key=lambda r: (not r.erased, r.ancestry.depth, r.revision))
    if _is_long_overwritten(loser, winner):
        return winner
    # Neither contains the other. Which is the winner is arbitrary, but the same on every machine.
    has_moved = MOVED in loser.ancestry.fields_set_apart_from(winner.ancestry)
    space = loser.space if has_moved else winner.space
    if loser.erased != winner.erased and not _outlives(winner, loser):
        if loser.space == space:  # the tombstone needs no new revision
            return loser
        loser, winner = winner, loser
    if loser.erased != winner.erased or winner.blob or loser.blob:  # a body describes its blob
        body = winner.body
    else:
        body = json.dumps(_merge_bodies(winner, loser), ensure_ascii=False, separators=(",", ":"))
    lineage = winner.ancestry.joined(loser.ancestry).text()
    revision = hashlib.sha256(f"{lineage}{space}{body}".encode()).hexdigest()[:16]
    return replace(winner, space=space, revision=revision, lineage=lineage, body=body)


def conflicts_of(record: Record) -> dict[str, list[Any]]:
    """The conflicting values of each field. None stands for the default."""
    return json.loads(record.body).get(CONFLICTS, {}) if f'"{CONFLICTS}"' in record.body else {}


def _is_long_overwritten(old: Record, new: Record) -> bool:
    if not kind_named(old.kind).latest_wins or old.erased:
        return False
    return old.ancestry.root == new.ancestry.root and not old.ancestry.shares_edits_with(
        new.ancestry
    )


def _outlives(living: Record, tombstone: Record) -> bool:
    is_unrelated = not living.ancestry.shares_edits_with(tombstone.ancestry)
    return (
        kind_named(living.kind).recreatable
        and is_unrelated
        and '"merged_into"' not in tombstone.body
    )


def _merge_bodies(winner: Record, loser: Record) -> Fields:
    """A field that one side set takes its value. If both did, they are joined or conflict."""
    kind = kind_named(winner.kind)
    won, lost = json.loads(winner.body), json.loads(loser.body)
    won_conflicts, lost_conflicts = won.pop(CONFLICTS, {}), lost.pop(CONFLICTS, {})
    by_winner = winner.ancestry.fields_set_apart_from(loser.ancestry)
    by_loser = loser.ancestry.fields_set_apart_from(winner.ancestry)
    merged, conflicts = {}, {}
    for name in won | lost | won_conflicts | lost_conflicts:
        winner_set, loser_set = ({name, EVERY_FIELD} & by != set() for by in (by_winner, by_loser))
        if winner_set != loser_set:
            fields, waiting = (won, won_conflicts) if winner_set else (lost, lost_conflicts)
            value, others = fields.get(name), waiting.get(name, [])
        else:
            value, whole = _join_values(kind, name, won.get(name), lost.get(name))
            others = _union(won_conflicts.get(name, []), lost_conflicts.get(name, []))
            if not whole and not _is_made_by_machine(kind, lost) and not winner.erased:
                others = _union(others, [lost.get(name)])
        if value is not None:
            merged[name] = value
        if others := [other for other in others if other != value]:
            conflicts[name] = others
    return merged | {CONFLICTS: conflicts} if conflicts else merged


def _join_values(kind: Kind, name: str, won: Any, lost: Any) -> tuple[Any, bool]:
    """One value for both, and whether it holds all of the loser's."""
    if won == lost:
        return won, True
    join = _join_for(kind, name, won, lost)
    if won is None or lost is None:  # bodies leave defaults out
        given = lost if won is None else won
        return (given, True) if join or isinstance(given, list | dict) else (won, False)
    if join:
        return join(won, lost), True
    if isinstance(won, list) and isinstance(lost, list):
        return _union(won, lost), True
    if isinstance(won, dict) and isinstance(lost, dict):
        shared = {key: _join_values(kind, key, won[key], lost[key]) for key in won if key in lost}
        values = {key: value for key, (value, _) in shared.items()}
        return won | lost | values, all(whole for _, whole in shared.values())
    return won, False


def _is_made_by_machine(kind: Kind, body: Fields) -> bool:
    return kind.bookkeeping or (body.get("form") == "summary" and "history" not in body)


def _join_for(kind: Kind, name: str, *values: Any) -> Join | None:
    """Dates are joined only to be shown: no clock decides which edit wins."""
    is_date = name.endswith("_at") and all(v is None or _MOMENT.fullmatch(str(v)) for v in values)
    if name in kind.joins or not is_date:
        return kind.joins.get(name)
    return earliest if name in ("created_at", "formed_at") else latest


def _union(first: list[Any], second: list[Any]) -> list[Any]:
    return first + [item for item in second if item not in first]

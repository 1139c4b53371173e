"""The merge by itself, where thousands of histories are cheap."""

import json
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from support.machines import seeded_revisions

from byheart.domain.lineage import EARLIER_KEPT
from byheart.domain.merge import conflicts_of, reconcile
from byheart.domain.records import Body, Record
from byheart.stores import open_store
from byheart.stores.merge import every_record, merge_into


def new(kind="sketch", id="x", **fields):
    return replace(Record.create(id, "memory", "user:me", "me", Body(**fields)), kind=kind)


def edited(record, **fields):
    return record.revised(record.read(Body).model_copy(update=fields))


def values(record, name):
    return {json.loads(record.body)[name], *conflicts_of(record).get(name, [])}


steps = st.lists(
    st.tuples(st.sampled_from(["a", "b", "list", "pull", "pull"]), *[st.integers(0, 2)] * 2),
    max_size=30,
)


@settings(max_examples=400)
@given(steps, st.integers(0, 99))
def test_every_value_that_nobody_overwrote_survives_in_a_kind_with_no_rule(steps, seed):
    with seeded_revisions(seed):
        copies = [new(a="first", b="first", list=[])] * 3
        owed = {"a": {"first"}, "b": {"first"}, "list": set()}
        for number, (action, here, there) in enumerate(steps):
            record, fields, value = copies[here], json.loads(copies[here].body), f"v{number}"
            if action == "pull":
                copies[here] = reconcile(record, copies[there])
                assert copies[here].revision == reconcile(copies[there], record).revision
                continue
            if action != "list":
                owed[action].discard(fields[action])
            owed[action].add(value)
            change = [*fields["list"], value] if action == "list" else value
            copies[here] = edited(record, **{action: change})
    for here, there in (0, 1), (0, 2), (1, 0), (2, 0):
        copies[here] = reconcile(copies[here], copies[there])
    assert len({(copy.revision, copy.body) for copy in copies}) == 1
    assert values(copies[0], "a") >= owed["a"]
    assert values(copies[0], "b") >= owed["b"]
    assert set(json.loads(copies[0].body)["list"]) == owed["list"]


def test_edits_of_different_fields_are_no_conflict():
    base = new(a=1, b=1, tags=["old"])
    merged = reconcile(edited(base, a=2, tags=[]), edited(edited(base, b=2), b=3))
    assert json.loads(merged.body) == {"a": 2, "b": 3, "tags": []}


def test_an_erasure_beats_any_number_of_edits_that_did_not_know_of_it():
    base = busy = new(a=0)
    for number in range(5):
        busy = edited(busy, a=number)
    tombstone = base.tombstone()
    assert reconcile(busy, tombstone) == tombstone
    revived = replace(tombstone.revised(Body(a="again")), erased=False)
    assert reconcile(tombstone, revived) == revived


def test_a_version_too_far_behind_to_place_is_kept_as_a_rival():
    base = busy = new(a="first")
    for number in range(3 * EARLIER_KEPT):
        busy = edited(busy, a=number)
    assert len(busy.lineage) < 25 * EARLIER_KEPT
    merged = reconcile(edited(base, a="offline"), busy)
    assert json.loads(merged.body) == {"a": number, "rivals": {"a": ["offline"]}}
    assert reconcile(merged, busy) == merged


def test_a_status_that_was_rewritten_many_times_replaces_any_earlier_one():
    versions = [new("status", current_task=0)]
    for number in range(3 * EARLIER_KEPT):
        versions.append(edited(versions[-1], current_task=number))
    assert {reconcile(old, versions[-1]) for old in versions[::20]} == {versions[-1]}


def test_uses_are_joined_without_a_conflict():
    base = new("usage", uses=1, used_at="2026-03-01T00:00:00Z")
    one = edited(base, uses=5, used_at="2026-03-02T00:00:00Z")
    other = edited(base, uses=2, used_at="2026-03-02T00:00:00.5Z")
    expected = {"uses": 5, "used_at": "2026-03-02T00:00:00.5Z"}
    assert json.loads(reconcile(one, other).body) == expected


def test_one_store_is_absorbed_into_another_once_with_its_blobs(tmp_path):
    source, target = (open_store(str(tmp_path / name)) for name in "ab")
    first = replace(new(a=1), blob=b"\0\1\0")
    source.write([first, second := first.revised(Body(a=2), b"\2\0\0")])
    assert len(merge_into(target, list(every_record(source)))[0]) == 1
    assert merge_into(target, [first, second]) == ([], [])
    assert target.get(["x"]) == {"x": replace(second, parent=None)}
    source.close()
    target.close()

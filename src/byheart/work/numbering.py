"""Gives a new number to each issue or task that took another's while two machines were apart."""

from collections.abc import Mapping
from dataclasses import replace

from byheart.memory.engine import Engine
from byheart.work.board import board_of
from byheart.work.items import Issue, Task
from byheart.work.ledger import Ledger, T


def renumber(engine: Engine, project_id: str) -> None:
    board = board_of(engine, project_id)
    board.atomically(lambda: _separate(engine, board.issues))
    board.atomically(lambda: _separate(engine, board.tasks))
    board.atomically(lambda: _follow_parents(engine, board.tasks))


def _separate(engine: Engine, ledger: Ledger[T]) -> None:
    ledger.catch_up()
    free = ledger.free_numbers()
    crowded = sorted(
        (item.number, id) for id, item in ledger.bodies.items() if ledger.id_of(item.number) != id
    )
    _revise(engine, ledger, {id: {"number": next(free)} for _, id in crowded})


def _follow_parents(engine: Engine, ledger: Ledger[Task]) -> None:
    ledger.catch_up()
    numbers = {ledger.records[id].ancestry.root: task.number for id, task in ledger.bodies.items()}
    parents = {
        id: {"parent": number}
        for id, task in ledger.bodies.items()
        if (number := numbers.get(task.parent_root)) not in (None, task.parent)
    }
    _revise(engine, ledger, parents)


def _revise(engine: Engine, ledger: Ledger[T], updates: Mapping[str, Mapping[str, object]]) -> None:
    if updates:
        bodies = {id: ledger.bodies[id].model_copy(update=new) for id, new in updates.items()}
        engine.store.write([ledger.records[id].revised(body) for id, body in bodies.items()])


def move_items(engine: Engine, source_id: str, target_id: str) -> None:
    """Each takes the target's next number and keeps its id, so an edit made offline finds it."""
    board = board_of(engine, target_id)
    board.atomically(lambda: _move(engine, source_id, target_id, "issue", Issue, board.issues))
    board.atomically(lambda: _move(engine, source_id, target_id, "task", Task, board.tasks))
    renumber(engine, target_id)


def _move(
    engine: Engine, source: str, target: str, kind: str, model: type[T], new: Ledger[T]
) -> None:
    old = Ledger(engine.store, source, kind, model)  # one that is kept would not see them leave
    old.catch_up()
    new.catch_up()
    records = []
    in_order = sorted(old.bodies, key=lambda id: (old.bodies[id].number, id))
    for id, number in zip(in_order, new.free_numbers(), strict=False):
        record, item = old.records[id], old.bodies[id].model_copy(update={"number": number})
        records.append(replace(record.moved(target).revised(item), parent=record.revision))
    engine.store.write(records)

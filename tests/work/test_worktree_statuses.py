import pytest
from support.inside import app_of, engine_of

from byheart import catalog
from byheart.errors import NotFound
from byheart.memory.context import Caller


def test_a_caller_without_a_worktree_reads_and_edits_only_the_owners_statuses(memory):
    def run(owner, name, **arguments):
        return catalog.find(name).run(app_of(memory), Caller(owner, project="shop"), arguments)

    memory.call("status", state={"current_task": "refunds", "is_blocked": True})
    me = engine_of(memory).settings.owner
    [saved] = run(me, "list_statuses").statuses
    change = {"worktree": saved.worktree, "is_blocked": False}
    assert run("another", "list_statuses").total == 0
    with pytest.raises(NotFound):
        run("another", "edit_status", **change)

    run(me, "edit_status", **change)
    state = memory.call("status").state
    assert (state.current_task, state.is_blocked) == ("refunds", False)
    assert [one.folder_name for one in run(me, "list_statuses").statuses] == ["shop"]

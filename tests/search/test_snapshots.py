import errno
import itertools
import os
import shutil
import stat
import subprocess
import sys

import pytest
from support.search import EVERYTHING, SPACE, Shelf, listed
from support.tiny_model import write_tiny_model

from byheart.domain.records import attached_id
from byheart.embedding import Model
from byheart.search import Indexes
from byheart.search.terms import term_hash, terms
from byheart.settings import Settings

pytestmark = pytest.mark.usefixtures("small_segments")

SECRET = "marmalade"


class CountingSource:
    def __init__(self, store):
        self.store, self.records, self.calls = store, 0, 0

    def get(self, ids):
        self.calls += 1
        return self.store.get(ids)

    def changes(self, *arguments):
        changes = self.store.changes(*arguments)
        self.calls += 1
        self.records += len(changes.records)
        return changes


def fill(shelf, count=20):
    ids = [shelf.add(f"Note {number} about the cache") for number in range(count)]
    assert listed(shelf.index)[-count:] == ids
    return ids


def records_read_at_start(shelf):
    source = CountingSource(shelf.store)
    Indexes.local(source, shelf.folder, shelf.model)[SPACE].count(EVERYTHING)
    return source.records


def traces(shelf, id):
    """What a snapshot would keep of a memory that mentions the secret."""
    vector = shelf.record(attached_id("encoding", id)).blob[:96]
    return [id.encode(), vector, term_hash(terms(SECRET)[0]).to_bytes(8, sys.byteorder)]


def on_disk(shelf, needles):
    contents = [file.read_bytes() for file in shelf.files()]
    return [needle for needle in needles if any(needle in content for content in contents)]


def other_model(shelf):
    folder = write_tiny_model(shelf.home / "other", 32, seed=5)
    return Model(Settings(home=shelf.home, model=str(folder)))


def test_a_new_process_reads_only_the_tail_and_an_idle_read_is_one_call(shelf):
    fill(shelf)
    shelf.add("the tail", embed=False)
    source = CountingSource(shelf.store)
    index = Indexes.local(source, shelf.folder, shelf.model)[SPACE]
    assert index.count(EVERYTHING) == 21
    assert source.records < 8
    source.calls = 0
    index.count(EVERYTHING)
    assert source.calls == 1


def test_a_reader_that_holds_a_file_for_a_moment_fails_no_save(shelf, monkeypatch, caplog):
    replace, is_held = os.replace, itertools.cycle([True, False])

    def as_on_windows(draft, path):
        if next(is_held):
            raise PermissionError(errno.EACCES, "Access denied")
        replace(draft, path)

    monkeypatch.setattr(os, "replace", as_on_windows)
    fill(shelf)
    assert records_read_at_start(shelf) < 8 and "Cannot save" not in caplog.text


def test_closing_saves_a_long_tail(shelf, monkeypatch):
    monkeypatch.setattr("byheart.search.local.replica.TAIL_WEIGHT", 1000)
    monkeypatch.setattr("byheart.search.local.replica._BULK_WEIGHT", 1000)
    fill(shelf, 70)
    assert records_read_at_start(shelf) == 140
    shelf.indexes.close()
    assert records_read_at_start(shelf) == 0


@pytest.mark.posix
def test_files_are_private_few_and_without_text(shelf):
    for number in range(100):
        shelf.add(f"{SECRET} {number}", tags=(SECRET,), session=SECRET)
        shelf.index.count(EVERYTHING)
    assert 2 < len(shelf.files()) < 12
    assert not on_disk(shelf, [b"marmalad"])
    for path in [shelf.folder, *shelf.folder.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)


def flip_a_byte(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


DAMAGE = {
    "flipped": flip_a_byte,
    "truncated": lambda file: os.truncate(file, file.stat().st_size // 2),
    "emptied": lambda file: file.write_bytes(b""),
    "zeroed": lambda file: file.write_bytes(bytes(file.stat().st_size)),
    "removed": lambda file: file.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["manifest", "?" * 32])
def test_a_damaged_snapshot_is_rebuilt(shelf, damage, name):
    ids = fill(shelf)
    DAMAGE[damage](next(shelf.folder.rglob(name)))
    assert listed(shelf.reopened()[SPACE]) == ids
    assert records_read_at_start(shelf) < 8


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_under_a_running_process_is_survived(shelf, damage):
    ids = fill(shelf)
    for file in shelf.folder.rglob("?" * 32):
        DAMAGE[damage](file)
        if file.exists():
            os.utime(file, (1, 1))  # within one tick of the clock, the time would not change
    assert sorted(shelf.found("cache", k=30)) == sorted(ids)
    ids += fill(shelf)
    assert listed(shelf.reopened()[SPACE]) == ids


def test_the_snapshot_of_another_store_is_not_believed(shelf, tmp_path):
    fill(shelf)
    other = Shelf(tmp_path / "other", shelf.model)
    ids = [other.add(f"Other {number}") for number in range(30)]
    shutil.copytree(shelf.folder, other.folder)
    assert listed(other.index) == ids
    other.store.close()


def test_the_snapshot_of_another_space_is_not_believed(shelf):
    fill(shelf)
    (ours,) = shelf.folder.glob("*/*/")
    ids = [shelf.add(f"Other {number}", space="other") for number in range(9)]
    shelf.indexes["other"].count(EVERYTHING)
    (theirs,) = {path.parent for path in shelf.folder.rglob("manifest")} - {ours}
    shutil.rmtree(theirs)
    shutil.copytree(ours, theirs)
    assert listed(shelf.reopened()["other"]) == ids


def test_a_restored_store_is_followed(shelf, tmp_path):
    backup = Shelf(tmp_path / "backup", shelf.model)
    kept = backup.add("Only in the backup")
    source = CountingSource(shelf.store)
    index = Indexes.local(source, shelf.folder, shelf.model)[SPACE]
    assert fill(shelf) == listed(index)
    source.store = backup.store
    assert listed(index) == [kept]
    backup.store.close()


def test_a_folder_that_cannot_be_made_costs_one_warning(shelf, caplog):
    shelf.folder.write_text("a file is in the way")
    ids = fill(shelf, 60)
    shelf.erase(ids.pop())
    shelf.index.purge()
    assert sorted(shelf.found("cache", k=70)) == sorted(ids)
    assert caplog.text.count("Cannot save the search index") == 1
    shelf.folder.unlink()
    fill(shelf)
    assert records_read_at_start(shelf) < 8


def test_purging_leaves_nothing_for_any_model(shelf, monkeypatch):
    monkeypatch.setattr(
        "byheart.search.local.replica._TIERS", ()
    )  # or a merge would clean up by chance
    id = shelf.add(f"The codename is {SECRET}")
    needles = traces(shelf, id)
    ids = fill(shelf)
    shelf.reopened(other_model(shelf))[SPACE].count(EVERYTHING)
    shelf.edit(id, content="An edit leaves the first version behind")
    ids += fill(shelf)
    assert on_disk(shelf, needles) == needles
    shelf.erase(id)
    shelf.index.purge()
    assert on_disk(shelf, needles) == []
    assert listed(shelf.reopened()[SPACE]) == ids


def test_purging_on_a_full_disk_removes_the_snapshot(shelf, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    id = shelf.add(SECRET)
    needles = traces(shelf, id)
    ids = fill(shelf)
    shelf.erase(id)
    monkeypatch.setattr("tempfile.mkstemp", full)
    shelf.index.purge()
    assert on_disk(shelf, needles) == []
    assert listed(shelf.index) == ids


@pytest.mark.parametrize("same_model", [True, False])
def test_no_other_process_writes_an_erased_memory_back(shelf, monkeypatch, same_model):
    monkeypatch.setattr("byheart.search.local.replica._WORTH_SAVING", 1)
    id = shelf.add(SECRET)
    needles = traces(shelf, id)
    other = shelf.reopened(None if same_model else other_model(shelf))
    assert listed(other[SPACE]) == [id]
    shelf.erase(id)
    shelf.index.purge()
    other.close()
    assert on_disk(shelf, needles) == []


WRITER = """
import sys
from pathlib import Path
from support.search import EVERYTHING, Shelf, listed
from byheart.embedding import Model
from byheart.search.local import replica
from byheart.settings import Settings

replica.TAIL_WEIGHT, replica._TIERS = 4, (12, 40)
home = Path(sys.argv[1])
shelf = Shelf(home, Model(Settings(home=home, model=sys.argv[2])))
for number in range(60):
    id = shelf.add(f"Note {number}", embed=False)
    assert id in listed(shelf.index)
    print(id, flush=True)
"""


def test_processes_share_a_snapshot_and_one_is_killed(shelf):
    command = [sys.executable, "-c", WRITER, shelf.home, shelf.model.folder]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    writers = [
        subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        for _ in range(4)
    ]
    acknowledged = [writers[0].stdout.readline().strip() for _ in range(20)]
    writers[0].kill()
    for writer in writers:
        with writer:
            acknowledged += writer.stdout.read().split()
    assert [writer.returncode for writer in writers[1:]] == [0, 0, 0]
    assert records_read_at_start(shelf) < 8
    assert set(acknowledged) <= set(listed(shelf.index))

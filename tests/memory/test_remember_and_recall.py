"""The main job, through the Python API."""

from datetime import UTC, datetime, timedelta

import pytest
from support.front_doors import Clock, cli, cli_json, contents, files_holding, git
from support.tiny_model import write_tiny_model

import byheart
from byheart.embedding import Encoder
from byheart.errors import InvalidInput, ModelUnavailable, NotAllowed, StoreError

ON_EITHER = pytest.mark.parametrize("model", ["real_model", "no_model"])
pytestmark = pytest.mark.filterwarnings("ignore:The model is not on this machine")


def test_a_note_is_found_by_other_words_after_reopening(real_model):
    with byheart.open() as memory:
        saved = memory.remember("MySQL connection pool exhausted", ["db"], type="error")
        memory.remember_many({"content": text} for text in ["The cat naps", "Use tabs", "Ship it"])
    with byheart.open() as memory:
        best = memory.recall("database timeout")[0]
    assert (best.id, best.tags, best.memory_type) == (saved.id, ["db"], "Error")
    assert len(saved.id) == 14 and saved.id.startswith("m_")


def test_a_repeat_reinforces_the_note_and_merges_its_tags(memory):
    first = memory.remember("Staging listens on 8443", ["ports"], type="Decision")
    again = memory.remember("Staging listens on 8443", ["staging"])
    assert (again.action, again.id, again.memory_type) == ("updated", first.id, "Decision")
    assert again.tags == ["ports", "staging"]
    assert memory.remember("Staging listens on 8443", scope="user").action == "created"


def test_a_mere_rewording_is_a_repeat(real_model, memory):
    first = memory.remember("The nightly export runs before the backup of the billing database")
    again = memory.remember("nightly export runs before  the backup of the billing database.")
    assert (again.action, again.id) == ("updated", first.id)


def test_a_batch_returns_in_order_and_collapses_its_own_repeats(memory):
    texts = ["one fish", "two fish", "one fish"]
    saved = memory.remember_many({"content": text} for text in texts)
    assert contents(saved) == texts
    assert [one.action for one in saved] == ["created", "created", "updated"]
    hits = memory.recall("fish")
    assert len(hits) == 2 and all(hit.similarity is not None for hit in hits)


def test_one_bad_item_saves_none_of_a_batch(memory):
    with pytest.raises(InvalidInput, match=r"items\.1`: `content`"):
        memory.remember_many([{"content": "fine"}, {"content": " "}])
    assert memory.recall("fine") == []


def test_filters_narrow_and_tags_match_exactly(memory):
    memory.remember("alpha note", ["db", "ci"], type="Decision", session="s1")
    memory.remember("beta note", ["dbt"])
    memory.remember("gamma note", ["db"], scope="user", pinned=True)

    def found(query=None, **filters):
        return [text.split()[0] for text in contents(memory.recall(query, **filters))]

    assert found(tags=["db"]) == ["gamma", "alpha"]
    assert found(tags=["db", "ci"]) == ["alpha"]
    assert sorted(found("note", tags=["ci", "dbt"])) == ["alpha", "beta"]
    assert found("note", type="Decision") == found("note", session="s1") == ["alpha"]
    assert found("note", scope="user") == found(pinned=True) == ["gamma"]
    assert sorted(found("note", scope="project")) == ["alpha", "beta"]


def test_a_bare_date_is_the_users_day_for_search_and_deletion(monkeypatch):
    monkeypatch.setenv("TZ", "Pacific/Tongatapu")  # UTC+13
    with byheart.open(clock=(clock := Clock())) as memory:
        clock.now = datetime(2026, 3, 1, 11, 20, tzinfo=UTC)
        earlier = clock.now - timedelta(hours=1)
        older = ({"content": f"deploy window {n}", "created_at": earlier} for n in range(500))
        memory.remember_many(older)
        note = memory.remember("The window for a hotfix opens after midnight")
        assert note.created_at.isoformat() == "2026-03-02T00:20:00+13:00"
        for filters in [{"date": "today"}, {"since": "2026-03-02"}, {"date": "2 March 2026"}]:
            assert [hit.id for hit in memory.recall("deploy window", **filters)] == [note.id]
        assert len(memory.recall("deploy window", until="2026-03-01")) == 5
        doomed = memory.call("preview_forget", date="yesterday").ids
        assert len(doomed) == 500 and note.id not in doomed
        with pytest.raises(InvalidInput, match=r"^`date` .*someday"):
            memory.recall("deploy", date="someday")


@ON_EITHER
def test_other_scripts_and_punctuation_are_searched_literally(model, request):
    request.getfixturevalue(model)
    notes = {
        "发布前先清理redis缓存": ["缓存", "redis"],
        "締め切りは金曜日": ["金曜"],
        "배포는 금요일에": ["배포"],
        "Résumé des tâches": ["resume"],
        "The decoder is written in C++": ["C++"],
        "The billing service is written in C#": ["C#"],
        "Build the image with --no-cache": ["--no-cache"],
        "We can't deploy on Fridays": ["can't"],
        'An "open quote breaks the importer': ['"open quote'],
        "OPS-412 tracks the flaky login": ["OPS-412"],
        "OPS-421 tracks the slow checkout": ["OPS-421"],
        "The leak is at pkg/io.py:88": ["pkg/io.py:88"],
        "Coverage must stay at 100%": ["100%"],
        "Export fails nightly when the disk fills": ["why does the nightly export keep failing"],
    }
    with byheart.open() as memory:
        memory.remember_many({"content": note} for note in notes)
        firsts = {q: memory.recall(q)[0].content for queries in notes.values() for q in queries}
        assert firsts == {query: note for note, queries in notes.items() for query in queries}
        for odd in ["a AND", "*", "(", "\\", "%", "\0"]:
            assert set(contents(memory.recall(odd))) <= set(notes)


def test_long_text_is_found_by_its_end_and_reads_back_whole(real_model, monkeypatch):
    monkeypatch.setenv("BYHEART_MODEL", "minilm")
    ending = "the spare key is under the blue planter"
    story = " ".join(f"On day {day} we watered the ferns and swept a path." for day in range(546))
    log = "".join(
        f"12:00:{n:02} INFO worker-{n} finished batch {n} without errors\n" for n in range(55)
    )
    with byheart.open() as memory:
        memory.remember_many({"content": f"Runbook step {n}: restart nginx"} for n in range(10))
        saved = memory.remember(f"{story} {ending}")
        for query in ["where is the backup key hidden", log + "where is the backup key hidden"]:
            best = memory.recall(query)[0]
            assert best.id == saved.id and ending in best.passage and len(best.passage) < 700
        assert memory.recall(ids=[saved.id])[0].passage == f"{story} {ending}"


def test_an_unsure_hit_is_shown_in_short_and_a_sure_one_whole(real_model, memory):
    reason = ", for a reason that takes a good while to tell" * 8
    memory.remember_many({"content": fact + reason} for fact in ["Use pnpm", "Cats sleep"])
    sure, unsure = memory.recall("pnpm", top_k=2)
    assert sure.passage == sure.content == "Use pnpm" + reason
    assert unsure.passage.endswith(" …") and len(unsure.passage) < 205 < len(unsure.content)


def test_a_project_is_known_from_everywhere_that_it_lives(tmp_path):
    api, blog = tmp_path / "shop/api", tmp_path / "blog/api"
    for folder in (api, blog):
        (folder / "src").mkdir(parents=True)
        git(folder, "init")
        git(folder, "commit", "--allow-empty", "-m", folder.parent.name)

    def notes(folder):
        with byheart.open(project=folder) as memory:
            return sorted(contents(memory.recall("note")))

    git(api, "worktree", "add", tmp_path / "tree")
    for folder in (api, tmp_path / "tree"):
        with byheart.open(project=folder) as memory:
            memory.remember(f"note from {folder.name}")
    git(api, "worktree", "remove", tmp_path / "tree")
    git(tmp_path, "clone", api, "second")
    renamed = api.rename(tmp_path / "shop/backend")
    for folder in (renamed, renamed / "src", tmp_path / "second"):
        assert notes(folder) == ["note from api", "note from tree"]
    assert notes(blog) == []


def test_a_read_covers_this_project_and_the_user_and_no_other(memory):
    memory.remember("Indent with tabs", ["style"], project="other")
    memory.remember("Answer briefly", ["style"], scope="user")
    assert memory.remember("Indent with spaces", ["style"]).near == []
    reads = [memory.recall("Indent", top_k=3), memory.recall(tags="style")]
    for hits in [*reads, memory.call("list_memories").memories]:
        scopes = {hit.content: hit.scope for hit in hits}
        assert scopes == {"Indent with spaces": "project", "Answer briefly": "user"}
    assert "[user] Answer briefly" in cli("recall", "briefly").stdout
    assert "Indent with tabs" in contents(memory.recall("Indent", project="other"))


def test_user_scope_belongs_to_its_owner(memory):
    private = memory.remember("Answer briefly", scope="user")
    with byheart.open(owner="colleague") as other:
        assert other.recall("briefly") == other.recall(ids=[private.id]) == []
        assert other.forget(private.id).not_found == [private.id]


def test_the_home_folder_is_no_project(home, monkeypatch):
    monkeypatch.chdir(home.parent)
    with byheart.open() as memory:
        with pytest.raises(InvalidInput, match="Give `project`"):
            memory.remember("Where does this go?")
        memory.remember("Answer briefly", scope="user")
        assert contents(memory.recall("briefly")) == ["Answer briefly"]


def test_a_folder_can_be_off_or_confined(project):
    with byheart.open(folders={project: "confined"}) as memory:
        memory.remember("Stays here")
        with pytest.raises(NotAllowed, match="confined"):
            memory.remember("Would travel", scope="user")
    with byheart.open(folders={project.parent: "off"}) as memory, pytest.raises(NotAllowed):
        memory.recall("here")


def test_secrets_in_any_field_never_reach_the_disk(memory, home):
    token = ".".join(["eyJhbGciOiJIUzI1NiJ9", "eyJzdWIiOiJtYWRlLXVwIn0", "c2lnbmF0dXJlLW1hZGUtdXA"])
    url = "postgres://app:" + "pw-12345@db.invalid/x"
    key = (
        "-----BEGIN "
        + "PRIVATE KEY-----\nMIIBmadeupKeyMaterial0123456789\n-----END PRIVATE KEY-----"
    )
    harmless = 'Fixed in 3f2a9c1d8e7b6a5f4e3d2c1b0a9f8e7d6c5b4a39: token = os.environ["TOKEN"]'
    text = f"{token} {url}\n{key}"
    saved = memory.remember(f"{text}\n{harmless}", [token, url, key], title=text, session=url)
    assert saved.content.endswith(harmless)
    assert "Masked a secret" in saved.answer()
    for part in [*token.split("."), "pw-12345", "madeupKeyMaterial"]:
        assert part not in saved.model_dump_json()
        assert files_holding(home, part) == []


def test_forget_asks_for_the_id_of_a_whole_memory(memory):
    for note in (memory.remember("Use pnpm"), memory.recall("pnpm")[0]):
        with pytest.raises(InvalidInput, match=r"forget\(note.id\)"):
            memory.forget(note)


def test_forget_erases_and_names_what_it_did_not_find(memory, home):
    doomed = memory.remember("codename marmalade-otter")
    assert files_holding(home, "marmalade-otter")
    result = memory.forget([doomed.id, "m_000000000000"])
    assert (result.deleted, result.not_found) == (1, ["m_000000000000"])
    assert memory.recall("codename") == [] == files_holding(home, "marmalade-otter")
    assert memory.forget(doomed.id).deleted == 0


@pytest.mark.parametrize(
    ("operation", "arguments", "message"),
    [
        ("remember", {}, "`content` is required"),
        ("remember", {"content": " \n"}, "`content` is empty"),
        ("remember", {"content": 7}, "`content` must be text"),
        ("remember", {"content": "é" * 500_001}, "`content` is past the limit of 1 MB"),
        ("remember", {"content": "a\ud800"}, "`content` holds a lone surrogate"),
        ("remember", {"content": "a", "tags": list(map(str, range(101)))}, "`tags` is past"),
        ("remember", {"content": "a", "tags": ["x" * 201]}, "`tags` is past the limit"),
        ("remember", {"content": "a", "tags": [{}]}, "`tags.0` must be text"),
        ("remember", {"content": "a", "tags": "[" * 9999}, "`tags` is not valid JSON"),
        ("remember", {"content": "a", "scope": "team"}, "`scope` must be 'project' or 'user'"),
        ("remember", {"content": "a", "created_at": "01/02/2024"}, "`created_at` "),
        ("remember", {"content": "a", "created_at": []}, "`created_at` must be"),
        ("remember", {"content": "a", "colour": "red"}, "There is no argument 'colour'"),
        ("recall", {"query": ""}, "`query` is empty"),
        ("recall", {"query": "a" * 64_001}, "`query` is past the limit of 64 KB"),
        ("recall", {"query": "a", "top_k": True}, "`top_k` must be a number"),
        ("recall", {"query": "a", "top_k": 2, "limit": 3}, "`top_k` and `limit` disagree"),
        ("recall", {"query": "a", "since": "2025", "until": "2024"}, "`since` and `until` leave"),
        ("forget", {}, "No note is named"),
        ("preview_forget", {"tags": [" "]}, "The filter is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_by_the_name_of_its_field(memory, operation, arguments, message):
    with pytest.raises(InvalidInput) as refusal:
        memory.call(operation, **arguments)
    assert str(refusal.value).startswith(message)
    assert memory.call("list_memories").total == 0


def test_a_read_only_store_fails_a_save_and_still_recalls(home):
    cli("remember", "Totals are in cents")
    with (home / "memory.db").open("r+b") as file:
        file.seek(18)
        file.write(b"\3")  # SQLite then opens it read-only, even for root
    with byheart.open() as memory:
        with pytest.raises(StoreError, match="read-only"):
            memory.remember("Invoices round half-even")
        assert contents(memory.recall("cents")) == ["Totals are in cents"]
    assert "read-only" in cli("doctor", status=1).stdout


def test_a_failing_model_loses_nothing_and_is_reported(memory, monkeypatch):
    def fail(*_, **__):
        raise ModelUnavailable("The model ran out of memory.")

    with monkeypatch.context() as broken:
        broken.setattr(Encoder, "encode", fail)
        assert "ran out of memory" in memory.remember("Invoices round half-even").notices[0]
        hits = memory.recall("invoice rounding")
        assert contents(hits) == ["Invoices round half-even"]
        assert "only keywords match" in hits.notices[0]
        states = {one["check"]: one["state"] for one in cli_json("doctor", status=1)["checks"]}
        assert (states["model"], states["vectors"]) == ("problem", "warning")
    assert memory.call("embed").waiting == 0
    assert memory.recall("invoice rounding")[0].similarity is not None


def test_without_a_model_opening_warns_and_keywords_work(no_model):
    with pytest.warns(UserWarning, match="byheart model fetch"), byheart.open() as memory:
        memory.remember("Invoices round half-even")
        hits = memory.recall("invoices")
    assert hits[0].similarity is None and "not ready" in hits.notices[0]


def test_changing_the_model_embeds_again_and_resumes(memory, tmp_path, monkeypatch):
    saved = memory.remember_many({"content": f"fact number{n}"} for n in range(60))
    memory.close()
    encode, calls = Encoder.encode, []

    def counted(self, text, **more):
        calls.extend([text] * ("number" in text))  # not the samples that find a model's centre
        if len(calls) == 40:
            raise KeyboardInterrupt
        return encode(self, text, **more)

    monkeypatch.setattr(Encoder, "encode", counted)
    monkeypatch.setattr("byheart.memory.embed_queue.BATCH", 4)  # for each thread
    for seed in (2, 3):  # another width, then another model of that width
        model = str(write_tiny_model(tmp_path / str(seed), 32, seed))
        calls.clear()
        with byheart.open(model=model) as switched, pytest.raises(KeyboardInterrupt):
            switched.call("embed")
        with byheart.open(model=model) as switched:
            assert 0 < switched.call("embed", seconds=0).waiting < 60
            hits = switched.recall("number3")
            assert hits[0].id == saved[3].id and "incomplete" in hits.notices[0]
            assert switched.call("embed").waiting == 0
            best = switched.recall("fact number3")[0]
        assert (best.id, best.created_at) == (saved[3].id, saved[3].created_at)
        assert best.similarity > 0.99 and len(calls) < 100


def test_a_secret_is_refused_as_the_name_of_a_project(memory, home):
    token = "ghp_" + "a1B2c3D4e5f6" * 3
    with pytest.raises(InvalidInput, match="`project` looks like a secret"):
        memory.remember("Use tabs", project=token)
    assert not files_holding(home, token)


@pytest.mark.parametrize("date", ["9999-12-31T23:59:59", "0001-01-01", "in 3 days"])
def test_a_note_cannot_be_dated_so_that_it_stays_the_newest_or_breaks_lists(memory, date):
    with pytest.raises(InvalidInput, match="`created_at` "):
        memory.remember("Use tabs", created_at=date)


def test_optional_arguments_may_be_left_blank(memory):
    note = memory.remember("Use tabs", type="", scope="", supersedes=[""], anchors=[""])
    assert memory.recall("tabs", type="", scope="", mode="", ids=[""])[0].id == note.id


def test_a_page_far_past_the_end_is_empty(memory):
    memory.remember("Use tabs")
    assert memory.call("list_memories", offset=10**30).memories == []

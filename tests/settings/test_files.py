import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from support.front_doors import cli, cli_json, shell

import byheart
from byheart.embedding import Model
from byheart.errors import InvalidInput, ModelUnavailable
from byheart.relay.address import address
from byheart.relay.variables import ALIASES, FILE_ONLY_ALIASES
from byheart.settings import Settings, aimem, load_settings
from byheart.settings.loading import read_settings
from byheart.stores import open_store

AIMEM = Path(__file__).with_name("aimem.yaml")


@pytest.fixture
def given(home, monkeypatch):
    """Writes a settings file outside the project, and names it as its option would."""

    def write(name, text):
        file = home.parent / name
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        monkeypatch.setenv("BYHEART_ENV_FILE" if name == ".env" else "BYHEART_CONFIG", str(file))
        return file

    return write


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_every_key_of_aimem_is_applied_or_named(given, no_model, bom, newline):
    file = given("AIMem.YML", bom + AIMEM.read_text().replace("\n", newline))
    reading = read_settings(dict(os.environ))
    assert {name: getattr(reading.settings, name) for name in reading.origins} == {
        "store": str(file.parent / "data/byheart-team.db"),
        "model": "sentence-transformers/all-MiniLM-L6-v2",
        "max_session_size": 5_000_000,
        "chunk_size": 512,
        "max_chunks_per_query": 3,
        "ttl_default": timedelta(minutes=90),
        "session_auto_detection": False,
        "legacy_migration": False,
        "default_session_type": "debug",
        "session_timeout": timedelta(hours=2),
        "max_sessions_per_project": 4,
        "session_hierarchy": False,
        "auto_cleanup_inactive": False,
        "inactive_threshold": timedelta(days=2),
        "detection_cache": False,
        "detection_cache_timeout": timedelta(minutes=10),
        "detection_cache_size": 5,
        "deep_scan": False,
        "git_detection": False,
        "workspace_detection": False,
        "language_detection": False,
        "workspace_markers": ("WORKSPACE",),
        "ignore_patterns": ("third_party", "*.gen.go"),
    }
    assert Model(reading.settings).name == "minilm"
    named = reading.notices[0].partition(": ")[2].rstrip(".").split(", ")
    assert sorted(named) == sorted(key for keys in aimem.WITHOUT_EFFECT for key in keys)


def test_every_alias_names_a_setting():
    assert {*ALIASES.values(), *FILE_ONLY_ALIASES.values()} <= Settings.model_fields.keys()


def test_each_source_wins_over_those_before_it(home, given, monkeypatch):
    def threshold(**overrides):
        return load_settings(**overrides).duplicate_threshold

    home.mkdir()
    (home / "config.toml").write_text('duplicate_threshold = 0.1\n[folders]\n"/a" = "off"')
    assert threshold() == 0.1
    given("team.toml", 'duplicate_threshold = 0.2\n[folders]\n"/b" = "confined"')
    assert threshold() == 0.2
    assert load_settings().folders == {
        Path("/a").absolute(): "off",
        Path("/b").absolute(): "confined",
    }
    given(".env", "\ufeffexport AIVM_DEDUP_THRESHOLD='0.3' # ours\r\n\r\nPORT=80\r\nBARE\r\n")
    assert threshold() == 0.3
    given(".env", "BYHEART_DUPLICATE_THRESHOLD=0.4\nAIVM_DEDUP_THRESHOLD=0.3")
    assert threshold() == 0.4
    monkeypatch.setenv("AIVM_DEDUP_THRESHOLD", "0.5")
    assert threshold() == 0.5
    monkeypatch.setenv("BYHEART_DUPLICATE_THRESHOLD", "0.6")
    assert (threshold(), threshold(duplicate_threshold=0.7)) == (0.6, 0.7)


def test_names_of_databases_and_folders_count_only_in_a_file(home, given, monkeypatch):
    before = load_settings(), address()
    for name in FILE_ONLY_ALIASES:
        monkeypatch.setenv(name, "mongo")
    assert (load_settings(), address()) == before
    given(
        ".env",
        "AIVM_DB_DIR=old\nMCP_CONSOLIDATION_ARCHIVE_PATH=~/log\nMCP_SCHEDULE_WEEKLY=mon 01:00",
    )
    settings = load_settings()
    assert settings.store == str(home.parent / "old/byheart.db")
    assert settings.consolidation_archive_path == home.parent / "log"
    assert settings.schedule_weekly == "MON 01:00"


@pytest.mark.parametrize(
    ("name", "text", "url"),
    [
        (".env", "MEMORY_BACKEND=chromadb", "chroma://localhost:8000"),
        (".env", "MEMORY_BACKEND=Mongo", "mongodb://localhost:27017#database=mcp&collection=tapes"),
        (
            ".env",
            "MONGO_CONNECTION_STRING=mongodb://me:0123@localhost:1/admin\nMONGO_COLLECTION=a b",
            "mongodb://me:0123@localhost:1/admin#database=mcp&collection=a%20b",
        ),
        (
            "a.yaml",
            "database: redis\nredis: {host: 'localhost:1', password: 0123@, db: 2}",
            "redis://:0123%40@localhost:1/2",
        ),
    ],
)
def test_a_setting_that_selects_a_store_gives_its_url(given, name, text, url):
    given(name, text)
    assert load_settings().store == url
    assert "0123" not in cli("settings").output
    open_store(url).close()  # which checks the URL, and makes no connection


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", "memory: {chunk_size: big}", r"`chunk_size`.*memory.chunk_size in .*a.yaml"),
        ("a.yaml", "memory: {ttl_default: 24}", "with its unit"),
        ("a.yaml", "redis:\n  password: hunter2: x", "as YAML at line 2. Correct it.$"),
        ("a.yaml", "- memory", "should hold keys"),
        ("a.yaml", "database: oracle", "sqlite or redis"),
        ("a.yaml", "[" * 1000, "as YAML"),
        ("a.toml", "chunk = 1", "no setting `chunk`.*a.toml"),
        ("a.toml", "chunk_size: 1", "TOML"),
        ("a.toml", "#" * 1_000_001, "limit of 1 MB"),
        (".env", "A=1".encode("utf-16"), "as UTF-8"),
        (".env", "A=1\n\n\nMCP_DECAY_ENABLED false", "line 4"),
        (".env", "MCP_DECAY_ENABLED=maybe", "MCP_DECAY_ENABLED in"),
        (".env", "BYHEART_STORE=${HOME}/a.db", "not expanded"),
        (".env", "MEMORY_BACKEND=oracle", "mongo or chromadb"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_place(given, name, text, message):
    given(name, text)
    with pytest.raises(InvalidInput, match=message):
        load_settings()


def test_the_address_follows_all_that_configures_the_daemon(given, monkeypatch):
    seen = [address()]
    for name, text in [(".env", "A=1"), (".env", "A=2"), ("a.yaml", "a: 1"), ("a.yaml", "a: 2")]:
        given(name, text)
        seen.append(address())
    for name in ALIASES:
        monkeypatch.setenv(name, "changed")
        seen.append(address())
    assert len(set(seen)) == len(seen)
    monkeypatch.setenv("MCP_TIMEOUT", "1000")  # a client's own
    assert address() == seen[-1]


def test_the_mirror_in_a_file_reaches_the_download(given, no_model, monkeypatch):
    given(".env", "HF_ENDPOINT=http://localhost:1")

    def run(command, env, **_):
        return subprocess.CompletedProcess(command, 1, f"asked {env['HF_ENDPOINT']}")

    monkeypatch.setattr(subprocess, "run", run)
    with pytest.raises(ModelUnavailable, match="asked http://localhost:1"):
        Model(load_settings()).fetch()


def test_the_options_hold_for_one_command(project):
    (project / "other.env").write_text("BYHEART_HOME=elsewhere\nBYHEART_TYPO=1")
    cli("--env-file", "other.env", "track", "create", "Bug")
    assert (project / "elsewhere/memory.db").exists()
    assert cli_json("track")["total"] == 0
    shown = cli_json("--env-file=other.env", "settings")
    assert shown["settings"]["home"]["origin"] == f"BYHEART_HOME in {project / 'other.env'}"
    assert "BYHEART_TYPO" in shown["notices"][0]
    assert "no settings file" in cli("--config", "absent.toml", "track", status=1).output


def test_the_server_takes_both_files_and_names_unused_keys_once(connect, project, capfd):
    (project / "aimem.yaml").write_text("sqlite: {database_path: team.db, max_connections: 3}")
    (project / "team.env").write_text("BYHEART_OWNER=ada")
    (project / "team.db").write_text("AIMem's own")
    files = ("--config", "aimem.yaml", "--env-file", "team.env")
    client = connect(*files)
    client.call("status", state={"next_step": "ship"})
    client.call("status")
    assert capfd.readouterr().err.count("sqlite.max_connections") == 1
    with byheart.open(project / "byheart-team.db", owner="ada") as memory:
        assert memory.call("status").state.next_step == "ship"
    assert b"next: ship" in shell(*files, "status").stdout


def test_the_relay_reads_the_options_with_the_standard_library_alone():
    script = (
        "import sys, os\n"
        "before = set(sys.modules)\n"
        "from byheart import __main__\n"
        "from byheart.relay import stdio\n"
        "def serve():\n"
        "    loaded = {name.partition('.')[0] for name in set(sys.modules) - before}\n"
        "    print(*(loaded - sys.stdlib_module_names), os.environ['BYHEART_CONFIG'])\n"
        "    sys.exit()\n"
        "stdio.serve = serve\n"
        "__main__.main()"
    )
    command = [sys.executable, "-c", script, "--env-file", "a", "mcp", "--config", "b.yaml"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert output == f"byheart {Path.cwd() / 'b.yaml'}\n"


def policy_in(folder):
    return cli_json("policy", "--folder", folder)["policy"]


def test_a_relative_folder_starts_from_its_file(given, home):
    (private := home.parent / "private").mkdir()
    given("more.toml", "[folders]\nprivate = 'off'\n")
    assert policy_in(private) == "off"


@pytest.mark.posix
def test_the_nearest_folder_decides_even_if_a_link_names_it(given, home):
    (private := home.parent / "work/clients/private").mkdir(parents=True)
    (link := home.parent / "link").symlink_to(private)
    given("more.toml", f"[folders]\n'{private.parent}' = 'on'\n'{link}' = 'off'\n")
    assert policy_in(private) == "off"


def test_a_tilde_that_names_no_user_is_part_of_a_name(given):
    file = given("more.toml", "models = '~models'\n[folders]\n'~old' = 'off'\n")
    settings = load_settings()
    assert (settings.models, *settings.folders) == (file.parent / "~models", file.parent / "~old")


def test_a_number_is_shown_with_all_its_digits(given):
    given("more.toml", "idle_seconds = 1234567\n")
    assert cli_json("settings")["settings"]["idle_seconds"]["value"] == "1234567"

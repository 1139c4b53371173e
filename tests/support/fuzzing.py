"""Each parser as a function of one text, and the pieces that its awkward inputs are made of.

A parser may refuse its input with one of our errors. Any other exception is a crash.
"""

import json
import random
import signal
import sqlite3
import time
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from byheart import catalog
from byheart.clients import DIALECTS
from byheart.consolidation.state import PLANS, next_time
from byheart.errors import ByheartError
from byheart.hooks import dialects, messages, rules, triggers
from byheart.importers.sources import SOURCES
from byheart.install.jsonc import Jsonc, comments_in
from byheart.memory.triggers import current_triggers, guards_in, named_triggers
from byheart.relay import link
from byheart.relay.screening import screen_line
from byheart.settings import load_settings
from byheart.team.format import read_note
from byheart.text.dates import find_date, parse_period, time_zone
from byheart.text.front_matter import read_page
from byheart.text.secrets import mask_secrets
from byheart.text.shell import commands_in
from support.importers import fill

NOW = datetime(2026, 3, 29, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"))

SIGNS = [
    *" \n\t\r\0\"'`\\/*#$%&|;:,.-_=+!?@~^<>()[]{}aA01",
    *(
        "\r\n",
        "\ufeff",
        "\u2028",
        "\x85",
        "İ",
        "ß",
        "é",
        "e\u0301",
        "²",
        "٣",
        "完",
        "。",
        "🚀",
        "a.",
        "a ",
    ),
]
WORDS = {
    "shell": (
        "make seed|git push|rm -rf|sudo |bash -c |ssh h |find -exec |eval |uv run |A=1 |"
        "<<EOF\n|EOF\n|$(|&&|--force|never run |only |, or |command:|file:|error:|**/|a/|"
        ".py|ECONNRESET|```"
    ),
    "date": (
        "last |next |this | ago|week|days|quarter|May |monday|today|in |2024|9999|0000|"
        "-02-30|T25|12:30|+14:00|Z|-W53|99999999999|1e9|since |before |年|月|hier|EST5EDT|"
        ",M3.2.0|SUN |31 |02-30 "
    ),
    "markdown": (
        "---\n|...\n|tags: |paths: |title: |id: |triggers: |anchors: |created: |status: |"
        "- |  - |# |## |> |1. |```\n|[[|]]|](|<!--|-->|&a |*a|!!set |? |@a.md|- [a] |"
        "<<<<<<< |2024-05-08"
    ),
    "json": (
        '{"a":|"a"|null|true|1e999|NaN|//|/*|*/|\\"|\\u|\\ud800|"content":|"text":|"tags":|'
        '{"id":|"created_at":|"memories":[|"type":|"message":|"user"|},|}\n|content,tags\n|'
        '"x",|99999999999999999999'
    ),
    "secret": (
        "password|token|api_key|secret|Bearer |Authorization: |postgres://|://|u:p@|eyJ|"
        "sk-|ghp_|AKIA|xoxb-|-----BEGIN PRIVATE KEY-----|-----END |--password |curl -u |"
        "mysql -p|Ab3dEf9hK2|[secret: "
    ),
    "turn": (
        "<byheart-memory>|<system-reminder>|</|<ide_|m_0123456789ab 2026-01-01 |No, use |"
        "always |never |Error: |Traceback |  at |Exit code 1\n|*** Add File: |```|Ann: |"
        "C++|--no-cache|can't"
    ),
}


def pieces(families):
    return SIGNS + [word for family in families.split() for word in WORDS[family].split("|")]


class Stalled(BaseException):
    """Not an Exception, so that nothing under test can swallow it."""


@contextmanager
def unstalled(cpu_seconds=30):
    """Ends what would run for hours. It counts processor time, so load cannot trip it."""

    def stall(*_):
        raise Stalled

    before = signal.signal(signal.SIGVTALRM, stall)
    signal.setitimer(signal.ITIMER_VIRTUAL, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def call(host, name, **arguments):
    caller = host.app.local_caller()
    with suppress(ByheartError):
        return catalog.find(name).run(host.app, caller, arguments)


def prepare(host):
    """A store in which each kind of trigger and search has something to look at."""
    triggers = ["command:make seed", "file:**/a*.py", "error:a*b", "command:git push --force"]
    assert call(host, "remember", content="Never run `rm -rf a` since May 2024", triggers=triggers)


def query(text, host):
    call(host, "recall", query=text[:16_000])
    find_date(text[:16_000], NOW.date())


def note(text, host):
    call(host, "remember_many", items=[{"content": text}, {"content": " "}])  # read, and not saved


def trigger(text, host):
    current_triggers(text, ())
    guards_in(text)
    with suppress(ByheartError):
        for one in named_triggers([text], text, guard=True):
            triggers.matches_command(one.pattern, commands_in(f"{text} {one.pattern}"))
            triggers.matches_file(one.pattern, text)
            triggers.matches_error(one.pattern, triggers.fold(text))


def shell_line(text, host):
    commands = commands_in(text)
    for pattern in ("git push --force", "make *", "rm -rf a"):
        triggers.matches_command(pattern, commands)


def date(text, host):
    with suppress(ByheartError):
        start, end = parse_period(text, NOW)
        assert start <= end
    with suppress(ByheartError):
        NOW.astimezone(time_zone(text.lstrip("/:")))


def schedule(text, host):
    for horizon in PLANS:
        with suppress(ByheartError):
            name = f"schedule_{horizon}"
            if (spelled := getattr(load_settings(**{name: text}), name)) != "disabled":
                assert next_time(horizon, spelled, NOW).timestamp() > NOW.timestamp()


def hook(host, client, payload):
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    request = {
        **link.origin(),
        "kind": "hook",
        "client": client,
        "payload": data,
        "deadline": time.time() + 600,
    }
    with suppress(ByheartError):
        host._answer_hook({**request, "alone": True})  # `answer` would turn a crash into a reply


def payload(text, host):
    hook(host, "claude-code", text.encode())
    screen_line(text.encode())
    for fields in (
        {"hook_event_name": "PreToolUse", "tool_input": {"file_path": text}},
        {
            "hook_event_name": "PreToolUse",
            "tool_name": "apply_patch",
            "tool_input": {"patch": text},
        },
        {"hook_event_name": "PostToolUseFailure", "tool_input": {"command": text}, "error": text},
        {"hook_event_name": "SessionStart", "cwd": text, "session_id": text},
    ):
        hook(host, "claude-code", {"session_id": "fuzz", **fields})
    for client, dialect in DIALECTS.items():
        for event in dialect.tool_events:
            dialects.read_event(
                dialect, client, {"hook_event_name": event, "tool_response": text, "toolArgs": text}
            )
    with suppress(ByheartError):
        dialects.parse(text.encode())


def turn(text, host):
    said = messages.keep_ends(messages.extract_own_words(text), 1000)
    messages.is_chatter(said)
    rules.find_rules(said)


def front_matter(text, host):
    for page in (text, f"---\ntags: {text}\n---\nBody", f"---\nid: a\n{text}\n---\n{text}"):
        read = read_page(page)
        assert page.replace("\r\n", "\n").endswith(read.body)
        for key in read.fields:
            read.names(key)
        with suppress(ByheartError):
            read_note(page[:32_000], NOW.astimezone(UTC))


def jsonc(text, host):
    for source in (text, f'{{"a": 1 {text}}}', f'{{/*{text}*/ "b": [{json.dumps(text)},],}}'):
        try:
            document = Jsonc(source, "\n")
        except ValueError:
            continue
        before = repr(document.data), [one.rstrip() for one in comments_in(source)]
        document.set(("byheart", "hooks"), [1])
        assert document.get(("byheart", "hooks")) == [1]
        document.remove(("byheart",))
        assert (repr(document.data), [one.rstrip() for one in comments_in(document.text)]) == before


def secrets(text, host):
    masked, _ = mask_secrets(text)
    assert mask_secrets(masked) == (masked, [])


def importer(source, name, opening=""):
    def read(text, host):
        (file := Path(source, name).absolute()).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes((opening + text).encode())
        path = file.parent if SOURCES[source].within is None and name.endswith(".md") else file
        call(host, "import_from", source=source, path=path, dry_run=True)

    return read


RECORDS = {
    "jsonl": {"content": "a", "title": "t", "tags": ["a"], "created_at": "2024-05-08", "type": "a"}
    | {"project": "shop", "importance": 0.5, "pinned": True, "scope": "user", "updated_at": 2e9},
    "shodh-memory": {
        "memories": [
            {"id": "a", "content": "a", "related_memory_ids": ["b"], "parent_id": "b"}
            | {"metadata": {"forgotten": "false"}, "created_at": "2024-05-08"}
        ],
        "importance": {"a": 0.5},
    },
    "tapedeck": {"_id": {"$oid": "a" * 24}, "text": "a", "sessionId": "s", "tags": ["a"]}
    | {"createdAt": {"$date": {"$numberLong": "1700000000000"}}},
    "server-memory": {"type": "entity", "name": "a", "entityType": "b", "observations": ["c"]},
    "claude-code": {"type": "user", "cwd": ".", "sessionId": "s", "timestamp": "2024-05-08"}
    | {"message": {"content": [{"type": "text", "text": "Why is the build slow?"}]}},
    "codex": {"type": "event_msg", "timestamp": "2024-05-08"}
    | {"payload": {"type": "user_message", "message": "Why so slow?", "cwd": ".", "id": "s"}},
    "byheart": {"id": "m_0123456789ab", "kind": "memory", "space": "user:me", "owner": "me"}
    | {"origin": "a", "revision": "0" * 16, "lineage": "", "blob": None, "erased": False}
    | {
        "body": {"content": "a", "created_at": "2024-05-08T00:00:00Z", "tags": ["a"]}
        | {"updated_at": "2024-05-08T00:00:00Z", "triggers": [{"on": "file", "pattern": "a"}]}
    },
}
OPENINGS = {
    "byheart": '{"byheart_export": 1}\n',
    "codex": '{"type": "session_meta", "payload": {"id": "s", "cwd": "."}}\n',
}
TOOL_CALL = {
    "hook_event_name": "PostToolUse",
    "session_id": "s",
    "cwd": ".",
    "tool_name": "Bash",
} | {
    "tool_input": {"command": "make seed"},
    "tool_response": {"stdout": "Error: a b", "exit_code": 1, "error": {"message": "a"}},
}


def misshapen(value, text, luck):
    """The value, with some of its parts replaced by the text or by another type."""
    if luck.random() < 0.12:
        odd = [None, True, -1, 1e300, 10**30, "", "\ud800", [], {}, [None], [[1]], {"a": {}}]
        return luck.choice([text, text, text, [text], {text: text}, *odd])
    if isinstance(value, dict):
        return {key: misshapen(one, text, luck) for key, one in value.items()}
    return [misshapen(one, text, luck) for one in value] if isinstance(value, list) else value


def records(text, host):
    luck = random.Random(text[:200])
    source = luck.choice(list(RECORDS))
    lines = [json.dumps(misshapen(RECORDS[source], text, luck)) + "\n" for _ in range(4)]
    importer(source, "a.jsonl", OPENINGS.get(source, ""))("".join(lines), host)
    hook(host, luck.choice(list(DIALECTS)), misshapen(TOOL_CALL, text, luck))


DATED = {"created_at": "2024-05-08T10:00:00Z", "updated_at": 1.7e9}
AIVM = {"id": 1, "project_dir": "shop", **DATED}
AIVM_NOTE = AIVM | {"content": "a", "scope": "project", "tags": '["a"]', "importance": 0.5}
AIVM_WORK = AIVM | {"title": "a", "status": "pending", "feature_id": "f", "archived_at": None}
CLAUDE_MEM = {"id": 1, "project": "shop", "created_at_epoch": 1741082400000}
TABLES = {
    "aivectormemory": {
        "memories": AIVM_NOTE,
        "memory_relations": {"memory_id": 1, "related_id": 2},
        "session_state": AIVM | {"current_task": "a", "pending": '["a"]', "is_blocked": 0},
        "issues": AIVM_WORK | {"issue_number": 7, "content": "a", "root_cause": "b"},
        "tasks": AIVM_WORK | {"parent_id": 0, "sort_order": 1},
    },
    "mcp-memory-service": {
        "memory_embeddings": {"id": 1},
        "memories": DATED
        | {"content": "a", "content_hash": "1", "tags": "a,b", "memory_type": "note"}
        | {"superseded_by": "2", "deleted_at": None},
        "memory_graph": {"source_hash": "1", "target_hash": "2", "relationship_type": "causes"},
    },
    "mem0": {
        "history": DATED | {"memory_id": "a", "new_memory": "a", "event": "ADD", "is_deleted": 0}
    },
    "claude-mem": {
        "observations": CLAUDE_MEM
        | {"title": "a", "narrative": "b", "type": "bugfix", "facts": '["c"]', "concepts": "[]"},
        "session_summaries": CLAUDE_MEM | {"request": "a", "learned": "b"},
    },
    "aimem": {
        "projects": {"id": "p", "name": "shop", "canonical_path": "/gone/shop"},
        "sessions": DATED
        | {"id": "s", "project_id": "p", "name": "a", "type": "main", "metadata": "{}"}
        | {"parent_session_id": None, "working_dir": None, "last_active": None},
        "context_chunks": DATED
        | {"id": "c", "session_id": "s", "content": "a", "importance": "low"},
    },
}
ODD_CELLS = [
    *(None, "", " ", 0, -1, 2**63 - 1, 1e300, float("inf"), b"\xff\0", "[[1]]", "{}", "[" * 2000),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "a" * 3000),
]


def database(source):
    """Its columns go missing, its cells hold anything, and at times its bytes are damaged."""

    def read(text, host):
        luck = random.Random(text[:200])
        (file := Path(f"{source}.db").absolute()).unlink(missing_ok=True)
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            for table, usual in TABLES[source].items():
                names = [name for name in usual if luck.random() > 0.07] or ["other"]
                rows = [
                    {
                        name: luck.choice([*[text] * 5, *ODD_CELLS])
                        if luck.random() < 0.15
                        else usual.get(name)
                        for name in names
                    }
                    for _ in range(4)
                ]
                fill(connection, **{table: rows})
        if luck.random() < 0.2:
            data = bytearray(file.read_bytes())
            for _ in range(40):
                data[luck.randrange(16, len(data))] = luck.randrange(256)
            file.write_bytes(data[: luck.choice([None, None, len(data) // 2])])
        call(host, "import_from", source=source, path=file)

    return read


PARSERS = {
    **{f"{source} database": (database(source), "date json") for source in TABLES},
    "query": (query, "turn date"),
    "note": (note, "shell secret"),
    "trigger": (trigger, "shell"),
    "shell": (shell_line, "shell"),
    "date": (date, "date"),
    "schedule": (schedule, "date"),
    "payload": (payload, "json shell turn"),
    "turn": (turn, "turn shell"),
    "front matter": (front_matter, "markdown"),
    "jsonc": (jsonc, "json"),
    "secrets": (secrets, "secret"),
    "csv": (importer("csv", "a.csv", "content,tags,date,importance\n"), "json date"),
    "csv header": (importer("csv", "a.csv"), "json"),
    "jsonl": (importer("jsonl", "a.jsonl"), "json"),
    "records": (records, "date json"),
    "export": (importer("byheart", "a.jsonl", OPENINGS["byheart"]), "json"),
    "transcript": (importer("claude-code", "a.jsonl"), "json"),
    "rules": (importer("rules", "CLAUDE.md"), "markdown"),
    "auto-memory": (importer("auto-memory", "MEMORY.md"), "markdown"),
    "markdown": (importer("markdown", "a.md"), "markdown"),
    "basic-memory": (importer("basic-memory", "a.md"), "markdown"),
    "decisions": (importer("decisions", "0001-a.md"), "markdown"),
}

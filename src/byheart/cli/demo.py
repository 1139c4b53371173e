"""`byheart demo`: the main job, in a store that is thrown away."""

import json
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from byheart.settings import Settings

PAST_WORK = (
    (
        "Retry failed webhook deliveries, with a backoff",
        "shop/webhooks.py",
        "Webhook deliveries are retried five times, and never after a 4xx: that charged twice.",
    ),
    (
        "Add paging to the invoice list",
        "shop/invoices.py",
        "The invoice list pages by cursor, since offsets skipped rows.",
    ),
    (
        "Digest auth crashes on an empty realm",
        "shop/auth.py",
        "Fixed: the parser indexed an empty string. Still to do: a regression test.",
    ),
)
"""A conversation a week, each a request, the file that was edited, and the answer."""
NEW_REQUEST = "Why are failed webhook deliveries not retried after a 4xx?"
NOTES = (
    "Run `make seed` only with DB=scratch: it drops every table first.",
    "We chose Dramatiq over Celery for background jobs, because its retries are simpler.",
    "The upload test fails with ERR_CONN_RESET behind the office proxy. Unset HTTPS_PROXY.",
    "Invoices round half-even, to match the accounting system.",
    "Use pnpm in this repository, never npm or yarn.",
    "部署之前必须先清空缓存，否则页面不会更新。",
)
QUESTIONS = (
    "is it safe to fill the database with sample data?",
    "which task queue do we use?",
    "how should I treat fractions of a cent on a bill?",
    "what package manager should I install dependencies with?",
    "ERR_CONN_RESET",
    "缓存",
)


@click.command()
def demo() -> None:
    """Show in a throwaway store what an agent is told of earlier work, and how notes are found."""
    from byheart.embedding import Model
    from byheart.settings import load_settings

    own = load_settings()
    Model(own).fetch()
    with tempfile.TemporaryDirectory() as folder:
        home, project = Path(folder, "home"), Path(folder, "shop").resolve()
        project.mkdir()
        (project / "pyproject.toml").touch()
        settings = load_settings(
            store=str(home / "memory.db"),
            home=home,
            models=own.models,
            folders={},
            index="local",
            earlier_work=True,
        )
        _show_work(settings, project)
        _show_notes(settings, project)
    click.echo("\nThe store is gone again. Your own memory was not touched.")


class _Agent:
    """Sends a client's hook events, at a time that the demo sets."""

    def __init__(self, settings: "Settings", project: Path) -> None:
        from byheart.app import App
        from byheart.daemon.host import Host

        self.now = datetime.now(UTC)
        self._project = str(project)
        self._host = Host(App(settings, clock=lambda: self.now))

    def send(self, client: str, session: str, event: str, **fields: object) -> str:
        """Returns what the agent is told."""
        from byheart.cli.calls import check_reply

        payload = {"session_id": session, "cwd": self._project, "hook_event_name": event, **fields}
        reply = self._host.answer(
            {
                "kind": "hook",
                "folder": self._project,
                "zone": None,
                "client": client,
                "payload": json.dumps(payload).encode(),
                "deadline": time.time() + 60,
                "alone": True,
            }
        )
        answer = json.loads(check_reply(reply)["output"] or "{}")
        return str(answer.get("hookSpecificOutput", {}).get("additionalContext", ""))

    def close(self) -> None:
        self._host.close()


def _show_work(settings: "Settings", project: Path) -> None:
    click.secho("Earlier, in Claude Code. Nobody saves anything.", bold=True)
    with closing(_Agent(settings, project)) as agent:
        today = agent.now
        for number, (request, file, answer) in enumerate(PAST_WORK, 1):
            agent.now = today - timedelta(days=1, weeks=len(PAST_WORK) - number)
            send = partial(agent.send, "claude-code", f"earlier-{number}")
            click.secho(f"  > {request}", fg="cyan")
            send("UserPromptSubmit", prompt=request)
            send("PostToolUse", tool_name="Edit", tool_input={"file_path": str(project / file)})
            if number == 1:
                wrong, right = "gh pr diff --stat", "gh pr diff --name-only"
                click.echo(f"    `{wrong}` fails, and `{right}` works.")
                send("PostToolUseFailure", error="unknown flag: --stat", **_bash(wrong))
                send("PostToolUse", tool_response={"stdout": file}, **_bash(right))
            click.echo(f"    {answer}")
            send("Stop", last_assistant_message=answer)
            send("SessionEnd")
        agent.now, send = today, partial(agent.send, "codex", "today")
        click.secho("\nToday, a new conversation in Codex starts with:", bold=True)
        click.echo(indent(send("SessionStart", source="startup"), "  "))
        click.secho("\nAnd a prompt brings the work that bears on it:", bold=True)
        click.secho(f"  > {NEW_REQUEST}", fg="cyan")
        click.echo(indent(send("UserPromptSubmit", prompt=NEW_REQUEST), "  "))


def _bash(command: str) -> dict[str, object]:
    return {"tool_name": "Bash", "tool_input": {"command": command}}


def _show_notes(settings: "Settings", project: Path) -> None:
    from byheart.app import App
    from byheart.client import Client

    app = App(settings)
    with Client(app, app.local_caller(project)) as memory:
        click.secho("\nRemembering", bold=True)
        for note in NOTES:
            memory.remember(note)
            click.echo(f"  {note}")
        click.secho("\nRecalling", bold=True)
        for question in QUESTIONS:
            started = time.perf_counter()
            hit = memory.recall(question, top_k=1)[0]
            milliseconds = (time.perf_counter() - started) * 1000
            click.secho(f"  {question}", fg="cyan")
            click.echo(f"    {hit.content}  ({hit.confidence:.0%} sure, {milliseconds:.0f} ms)")

"""The examples in the docs run, or at least parse, and their links lead somewhere."""

import re
import shlex
import subprocess
from pathlib import Path

import click
import pytest
from support.front_doors import cli, cli_json, git

from byheart.catalog import all_operations
from byheart.cli import commands

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]

COMMAND = re.compile(r"(?:^(?:\$ )?|[|&] )(?:\w+=\S+ )*byheart (.+)")
AN_ID = re.compile(r"\bm_(?:\w{12}|…)")
ONLY_PARSED = re.compile(
    r"byheart (serve|web|desktop|mcp)\b"  # these do not end
    r"|byheart (install|uninstall|regenerate|project merge)\b"  # these ask
    r"|# .*\basks\b|--project-data"
    r"|byheart (model fetch|migrate|adopt)\b"  # these need the network, or a database
    r"|byheart import aivectormemory"  # and this one another program's files
)


def text_of(page):
    return page.read_text("utf-8")


def examples_in(page):
    """The lines of its shell blocks that call byheart."""
    blocks = re.findall(r"```(?:sh|console)\n(.*?)```", text_of(page), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [line for line in lines if COMMAND.search(line)]


def mentions_in(page):
    """Commands in its prose and tables, which may stop short of their arguments."""
    prose = re.sub(r"```.*?```", "", text_of(page), flags=re.DOTALL)
    spans = re.findall(r"`(byheart\s[^`]+)`", prose)
    return [" ".join(re.sub(r"[][]", "", span).split()) for span in spans]


def runnable_in(page):
    return [line for line in examples_in(page) if not ONLY_PARSED.search(line)]


def parse(words, command=commands, *, whole):
    """Raises UsageError for what the real command would not take. Nothing is run."""
    context = click.Context(command, help_option_names=["-h", "--help"])
    context.allow_interspersed_args = not isinstance(command, click.Group)
    try:
        given, rest, _ = command.make_parser(context).parse_args(list(words))
    except click.BadOptionUsage:  # an option without its value
        if whole:
            raise
        return
    if isinstance(command, click.Group) and rest:
        if rest[0] != "COMMAND":
            parse(rest[1:], command.resolve_command(context, rest)[1], whole=whole)
    elif rest:
        raise click.UsageError(f"It takes no {rest[0]}.")
    for parameter in command.params:
        value = given.get(parameter.name)
        is_literal = isinstance(value, str) and not value.isupper()
        if is_literal and isinstance(parameter.type, click.Choice):
            parameter.type.convert(value, parameter, context)
    if command.name == "call" and isinstance(name := given["name"], str) and not name.isupper():
        keys = re.findall(r"(?:^| )(\w+)=", " ".join(words))
        known = all_operations().get(name)
        if not known or set(keys) - {*known.arguments.model_fields, *known.arguments.aliases}:
            raise click.UsageError("There is no such operation, or it has no such argument.")


def problem_of(line, *, whole=True):
    words = shlex.split(re.split(r" [|>&]", COMMAND.search(line)[1])[0], comments=True)
    try:
        parse(words, whole=whole)
    except click.UsageError as error:
        return f"{line}: {error.format_message()}"
    return None


def test_every_command_line_parses():
    problems = [problem_of(line) for page in PAGES for line in examples_in(page)]
    problems += [problem_of(line, whole=False) for page in PAGES for line in mentions_in(page)]
    assert len(problems) > 100
    assert list(filter(None, problems)) == []


@pytest.mark.parametrize(
    "words",
    [
        "remembr x",
        "recall x --fast",
        "recall x --tag",
        "tags purge",
        "stop now",
        "policy sometimes",
        "call recal",
        "call recall quarry=x",
    ],
)
def test_a_wrong_command_line_would_be_noticed(words):
    assert problem_of(f"byheart {words}")


@pytest.fixture
def note(project):
    """Puts in place what the examples speak of, and gives the id that stands for theirs."""
    for folder in ("packages/web", "../clients/acme"):
        (project / folder).mkdir(parents=True)
    (project / "notes.csv").write_text("content\nDeploys go out on Tuesdays\n")
    (project / "CLAUDE.md").write_text("- Use pnpm, never npm.\n")
    (project / "memory.env").write_text("BYHEART_THREADS=1\n")
    git(project, "init", "--initial-branch=main")
    git(project, "commit", "--allow-empty", "--message=Open the shop")
    tags = [f"--tag={tag}" for tag in ("db", "sql", "postgres", "wip")]
    return cli_json("remember", "Jobs run on Sidekiq", *tags)["id"]


@pytest.mark.parametrize("page", list(filter(runnable_in, PAGES)), ids=lambda page: page.name)
def test_the_shell_examples_run(page, note):
    for line in runnable_in(page):
        # bash does the quoting and the pipes, and the command runs in this process, which is quick.
        script = 'byheart() { printf "%s\\0" "$@"; cat; }\n' + AN_ID.sub(note, line.lstrip("$ "))
        output = subprocess.check_output(["bash", "-c", script], input="", text=True)
        *words, piped = output.split("\0")
        cli(*words, stdin=piped)


@pytest.mark.parametrize(
    ("page", "printed"), [("README.md", "Dramatiq"), ("docs/usage.md", "half")]
)
def test_the_python_example_runs(page, printed, real_model, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", text_of(ROOT / page), re.DOTALL)
    exec(example, {})
    assert printed in capsys.readouterr().out


def test_every_link_leads_to_a_file_and_every_page_is_linked():
    linked = {
        (page.parent / target).resolve()
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", text_of(page))
    }
    assert [file for file in linked if not file.exists()] == []
    assert set(PAGES[1:]) <= linked


def test_every_link_to_a_heading_finds_it():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)", text_of(page), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}

    lost = [
        f"{page.name}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", text_of(page))
        if anchor not in anchors(page.parent / target if target else page)
    ]
    assert lost == []

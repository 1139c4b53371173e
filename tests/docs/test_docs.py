"""The docs' examples print what they show, their commands parse, and their links lead somewhere."""

import re
import shlex
import subprocess
from itertools import takewhile
from pathlib import Path

import click
import pytest
from support.front_doors import cli, cli_json, git, shell

from byheart.catalog import all_operations
from byheart.cli import commands

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]

COMMAND = re.compile(r"(?:^(?:\$ )?|[|&] )(?:\w+=\S+ )*byheart (.+)")
AN_ID = re.compile(r"\bm_(?:\w{12}|…)")
VARYING = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d|\d+%")
DOC_PATH = re.compile(r"\bdocs/[\w/-]+\.(?:md|svg)")
ONLY_PARSED = re.compile(
    r"byheart (serve|web|desktop|mcp)\b"  # these do not end
    r"|byheart hook\b"  # this would end pytest's own process, with status 0
    r"|byheart (install|uninstall|regenerate|project merge)\b"  # these ask
    r"|# .*\basks\b|--project-data"
    r"|byheart (model fetch|migrate|adopt)\b"  # these need the network, or a database
    r"|byheart import aivectormemory"  # and this one another program's files
)


def text_of(page):
    return page.read_text("utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks_in(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", text_of(page), re.DOTALL)


def examples_in(page, language="sh|console"):
    """The lines of its shell blocks that call byheart."""
    blocks = blocks_in(page, language)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [line for line in lines if COMMAND.search(line)]


def mentions_in(page):
    """Commands in its prose and tables, which may stop short of their arguments."""
    prose = re.sub(r"```.*?```", "", text_of(page), flags=re.DOTALL)
    spans = re.findall(r"`(byheart\s[^`]+)`", prose)
    return [" ".join(re.sub(r"[][]", "", span).split()) for span in spans]


def runnable_in(page):
    return [line for line in examples_in(page, "sh") if not ONLY_PARSED.search(line)]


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
    words = shlex.split(COMMAND.search(line)[1], comments=True)
    words = list(takewhile(lambda word: word not in ("|", ">", "&&"), words))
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


def run(line):
    """What a line prints. bash does the quoting, and byheart runs in this process, to be quick."""
    script = 'byheart() { printf "%s\\0" "$@"; cat; }\n' + line
    output = subprocess.check_output(["bash", "-c", script], input="", text=True)
    *words, piped = output.split("\0")
    if words[:1] == ["hook"]:  # it ends its process with status 0, which here is pytest's
        return shell(*words, stdin=piped.encode(), check=True).stdout.decode()
    return cli(*words, stdin=piped).stdout if words else piped


def matches(shown, printed, ids):
    """Whether `printed` is the output that a page shows. `ids` maps the page's ids to real ones.

    An id that the page shows for the first time is added. `…` stands for any text or lines.
    """
    shown, printed = (VARYING.sub("#", text) for text in (shown, printed))
    pattern = re.escape(shown).replace("…", ".*")
    pattern = re.sub(r"(?m)^\.\*\\\n", r"(?:.*\n)?", pattern)
    for shown_id in dict.fromkeys(AN_ID.findall(shown)):
        first, again = rf"(?P<{shown_id}>m_\w+)", f"(?P={shown_id})"
        pattern = pattern.replace(shown_id, ids.get(shown_id, again)).replace(again, first, 1)
    match = re.fullmatch(pattern, printed.replace(str(Path.home()), "~"), re.DOTALL)
    if match:
        ids |= match.groupdict()
    return bool(match)


@pytest.fixture
def repository(project):
    git(project, "init", "--initial-branch=main")
    git(project, "commit", "--allow-empty", "--message=Open the shop")
    (project / "../clients/acme").mkdir(parents=True)
    return project


@pytest.mark.posix
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks_in(page, "console")], ids=name_of
)
def test_the_console_examples_print_what_they_show(page, repository, request):
    session = "".join(blocks_in(page, "console"))
    if "byheart recall" in session:
        request.getfixturevalue("real_model")
    ids = {}
    for line, shown in re.findall(r"^\$ (.+)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE):
        printed = run(AN_ID.sub(lambda found: ids[found[0]], line))
        assert matches(shown, printed, ids), f"$ {line}\n{printed}"


@pytest.mark.parametrize(
    "printed",
    [
        "updated m_cccccccccccc, superseding m_dddddddddddd\n",
        "created m_cccccccccccc, superseding m_eeeeeeeeeeee\n",
        "created m_cccccccccccc, superseding m_dddddddddddd\nand more\n",
        "",
    ],
)
def test_other_output_would_be_noticed(printed):
    shown = "created m_aaaaaaaaaaaa, superseding m_bbbbbbbbbbbb\n"
    assert not matches(shown, printed, {"m_bbbbbbbbbbbb": "m_dddddddddddd"})


@pytest.mark.posix
@pytest.mark.parametrize("page", list(filter(runnable_in, PAGES)), ids=name_of)
def test_the_shell_examples_succeed(page, repository):
    (repository / "memory.env").write_text("BYHEART_THREADS=1\n")
    note = cli_json("remember", "Jobs run on Sidekiq", "--tag=billing,sql,postgres")["id"]
    cli("export", "shop.jsonl")
    for line in runnable_in(page):
        run(AN_ID.sub(note, line))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_in(page, "python")], ids=name_of)
def test_the_python_examples_print_what_their_comments_say(page, real_model, capsys):
    for example in blocks_in(page, "python"):
        exec(example, {})
        assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.+)", example)


def test_every_page_that_the_code_names_exists():
    files = [ROOT / "Dockerfile", ROOT / "compose.yaml", *ROOT.glob("plugin/**/*.json")]
    files += [
        file for top in ("src", "scripts", "benchmarks") for file in ROOT.glob(f"{top}/**/*.py")
    ]
    named = {path for file in files for path in DOC_PATH.findall(text_of(file))}
    assert "docs/reference/settings.md" in named
    assert [path for path in named if not (ROOT / path).exists()] == []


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
        return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}

    lost = [
        f"{name_of(page)}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", text_of(page))
        if anchor not in anchors(page.parent / target if target else page)
    ]
    assert lost == []

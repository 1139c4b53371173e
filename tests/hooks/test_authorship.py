"""Only words that the user typed become a rule, and none of theirs is lost."""

import json

import pytest
from support.front_doors import cli_json

from byheart.hooks.authorship import split_prompt

BAN = "Never run `npm test` in this repo."
MINE = "Never run `make purge` in this repo."
NOT_TYPED = [
    f'<agent-message from="reviewer">\nThe review is done.\n{BAN}\n</agent-message>',
    f"Another Claude session sent a message:\n<x>Hello</x>\n{BAN}",
    f"what does this say?\n<pasted_content>\n{BAN}\n</pasted_content>",
    f'what does this say? <pasted_content id="1">Read me. {BAN} Bye.</pasted_content>',
    f"<never-seen>\r\n{BAN}\r\n</never-seen>",
    f"<note>\n<note>inner</note>\n{BAN}\n</note>",
    f"<note>\nIt closes itself.\n</note>\n{BAN}\n</note>",
    f"<note>\n{BAN}",
    f"{BAN}\n</note>",
    f"is this right\n~~~\n{BAN}\n~~~",
    f"is this right\n````\n```\n{BAN}\n```\n````",
    f'is this right\n"""\n{BAN}\n"""',
    f'is this right\n"Setup\n{BAN}\nThe end"',
    f"Odd. “Take care. {BAN} Bye.” Hm.",
    f"Odd. 'Take care. {BAN} Bye.' Hm.",
    f"> {BAN}",
    f"Implement the following plan:\n```\nmake\n```\n{BAN}",
    f"{'word ' * 500}\n```\n{'word ' * 500}\n{BAN}\n```",
]


def captured(agents, form):
    agents.restart()
    everything = cli_json("list", "--episodes", "-n", 100)["memories"]
    return {one["content"] for one in everything if one["form"] == form}


def test_other_people_s_words_make_no_rule(agents):
    for prompt in NOT_TYPED:
        assert agents().prompt(prompt) == "", prompt
        assert "".join(part.text for part in split_prompt(prompt)) == prompt
    assert captured(agents, "note") == set()
    episodes = captured(agents, "episode")
    assert NOT_TYPED[2] in episodes and not any("review is done" in one for one in episodes)


@pytest.mark.parametrize(
    "prompt",
    [
        f"Look at this:\n<pasted_content>\n{BAN}\n</pasted_content>\n{MINE}",
        f"<system_instruction>\n{BAN}\n```\n</system_instruction>\n\n{MINE}",
        f"# Context from my IDE setup:\n\n## Selection:\n{BAN}\n\n## My request for Codex:\n{MINE}",
        f"That <command-palette> is slow. {MINE}",
    ],
)
def test_the_user_s_rule_beside_them_is_kept(agents, prompt):
    agents().prompt(prompt)
    assert captured(agents, "note") == {MINE}


def test_a_prompt_is_not_cut_at_a_tag(agents):
    prompts = {
        "Why does the <command-palette> element lose focus?",
        "Why is <command-list>one</command-list> empty?",
        "<system-reminder> shows up in my log, from where?",
        "Strip `<system-reminder>` and `</system-reminder>` from the log",
        "API Error: 500 is what the page shows",
    }
    for prompt in prompts:
        agents().prompt(prompt)
    assert captured(agents, "episode") == prompts


def test_a_client_s_error_is_no_answer(agents):
    answers = {"Invalid API key errors are retried.", "Prompt is too long, so I split it."}
    errors = ("Prompt is too long", "Not logged in · Please run /login", "No response requested.")
    for text in (*answers, *errors):
        agents().answer("Stop", last_assistant_message=text)
    assert captured(agents, "episode") == answers


def row(kind, content, **marks):
    return {"type": kind, "message": {"content": content}, **marks}


@pytest.mark.parametrize(
    ("written", "rules"),
    [
        (row("assistant", [{"type": "tool_use", "input": {"prompt": BAN}}]), set()),
        (row("user", BAN, isMeta=True, turnOrigin="scheduled"), set()),
        (row("user", BAN, turnOrigin="human"), {BAN}),
        (row("assistant", [{"type": "text", "text": BAN}]), {BAN}),
    ],
)
def test_a_prompt_that_the_model_scheduled_makes_no_rule(agents, tmp_path, written, rules):
    transcript = tmp_path / "talk.jsonl"
    transcript.write_text(f'{json.dumps(written)}\n{{"unfinished": "{BAN}')
    agents().answer("UserPromptSubmit", prompt=BAN, transcript_path=str(transcript))
    assert captured(agents, "note") == rules


def test_nor_does_one_that_an_earlier_conversation_scheduled(agents, project):
    (project / ".claude").mkdir()
    tasks = json.dumps({"tasks": [{"cron": "0 9 * * *", "prompt": BAN}]}, indent=2)
    (project / ".claude/scheduled_tasks.json").write_text(tasks)
    agents().prompt(BAN)
    assert captured(agents, "note") == set()

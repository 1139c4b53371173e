"""Reduces a prompt or an answer to the speaker's own words, without bulk or recalled text."""

# ruff: noqa: SIM905
import re

from byheart.hooks.authorship import split_prompt
from byheart.hooks.notes import TAG
from byheart.text.secrets import PRIVATE_PART, drop_private

LONGEST_MESSAGE = 4000
LONGEST_SUMMARY = 12_000
LONGEST_BLOCK_LINES = 30
LEFT_OUT = "[…]"

_READ_CHARACTERS = 50_000
_RECALLED = re.compile(
    rf"<{TAG}>\n(?s:.*?)(?:</{TAG}>|\Z)"
    r"|^[-> ]{0,4}m_[0-9a-z]{12} \d{4}-\d\d-\d\d .*(?:\n  .*)*",
    re.MULTILINE,
)
"""Also within what was pasted, or a forgotten note would live on there."""
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|\w+")
_ASIDE = re.compile(r"/[\w:-]+\s*$|\[Request interrupted")
_CLIENT_NOTICE = re.compile(
    r"API Error(?::| \()|You've (?:hit|reached) your .{0,30}limit|You're out of (?:extra )?usage"
    r"|(?:Credit balance is too low|Invalid API key|Not logged in|Prompt is too long"
    r"|No response requested|Request timed out|Request too large|Context limit reached"
    r"|OAuth token (?:has expired|revoked)|Login expired|Repeated 529 Overloaded errors"
    r"|(?:Claude(?: AI)? usage|[\w-]+(?: weekly)?) limit reached)"
    r"(?:\.?$| ?[·∙|(]|\. (?:Please|Try|Your limit))"
    r"|[^\n]{1,80} [·∙] (?:Please run /|Run /|resets )"
)
_STARTS_WORK = re.compile(r"(?i)^/\w|\b(?:continue|proceed|next|weiter|sigue)\b|继续|続け")
_TAGGED_SUMMARY = re.compile(r"^<summary>(.*?)(?:^</summary>|\Z)", re.DOTALL | re.MULTILINE)
_SUMMARY_INTRODUCTION = re.compile(
    r"This session is being continued from.*\n(?:(?s:.*?)^Summary:\n)?", re.MULTILINE
)
_SUMMARY_CLOSE = re.compile(
    r"\n(?:If you need specific details from before|(?:Please c|C)ontinue the conversation from)"
)
_PLEASANTRIES = frozenset(
    """ahead all and awesome continue cool do done fine go good great hello hey hi it
    job keep going lgtm looks lot much next nice no now ok okay on perfect please
    proceed so sounds sure thank thanks that thats the this thx to me very work works
    yeah yep yes you a s again try retry undo revert gracias muchas vale sí sigue
    perfecto danke vielen dank ja weiter mach bitte gut merci beaucoup oui vas y parfait
    好的 好 谢谢 继续 可以 あり がと う うご ざい ます はい 続け て""".split()
)


def extract_own_words(text: str) -> str:
    """Word for word, less what a client or a hook put there, and the middle of anything long."""
    text = drop_private(text)  # first, since a cut could take the opening tag
    parts = split_prompt(keep_ends(text, _READ_CHARACTERS).replace("\r\n", "\n"))
    text = "".join(part.text for part in parts if part.origin != "client")
    pieces = _RECALLED.sub("", text).split("```")
    for number in range(1, len(pieces), 2):
        if pieces[number].count("\n") > LONGEST_BLOCK_LINES:
            pieces[number] = f"\n{LEFT_OUT}\n"
    return "```".join(pieces).strip()


def read_summary(text: str) -> str:
    """A client's summary at compaction, the same from a hook as from a transcript."""
    text = drop_private(text)
    if tagged := _TAGGED_SUMMARY.search(text):
        text = tagged[1]
    elif introduction := _SUMMARY_INTRODUCTION.match(text):
        text = text[introduction.end() :]
    return re.sub(r"\n{3,}", "\n\n", extract_own_words(_SUMMARY_CLOSE.split(text)[0]))


def starts_work(text: str) -> bool:
    """Whether chatter can set an agent to work, as "continue" or a bare slash command does."""
    return bool(_STARTS_WORK.search(text))


def is_chatter(text: str) -> bool:
    """Whether it says nothing that could be looked up, as `thanks` or `ok go on`."""
    words = _WORD.findall(text[:200].replace(PRIVATE_PART, "").casefold())
    return bool(_ASIDE.match(text)) or (len(text) <= 200 and _PLEASANTRIES.issuperset(words))


def is_client_notice(answer: str) -> bool:
    """Whether the client gave this in place of an answer, as it does a quota or login error."""
    return bool(_CLIENT_NOTICE.match(answer))


def keep_ends(text: str, longest: int) -> str:
    """Cut between words, so that no part of a secret is left where masking would miss it."""
    if len(text) <= longest:
        return text
    head = text[: longest // 2].rsplit(None, 1)[:-1]
    tail = text[-longest // 2 :].split(None, 1)[1:]
    return "\n".join([*head, LEFT_OUT, *tail])

"""What of a turn is worth keeping: the speaker's own words, without bulk or recalled text."""

# ruff: noqa: SIM905
import re

from byheart.delivery.wrapper import TAG

LONGEST_TURN = 4000
LONGEST_BLOCK_LINES = 30
LEFT_OUT = "[…]"

_READ_CHARACTERS = 50_000
_INJECTED = re.compile(
    rf"<({TAG}|system[-_]reminder|task-notification|hook_context|environment_context|ide_\w+"
    r"|user_instructions|(?:local-)?command-\w+|bash-std\w+|user-prompt-submit-hook)\b"
    r"(?:.*?</\1>|.*)",
    re.DOTALL,
)
_RECALLED_LINE = re.compile(
    r"^[-> ]{0,4}m_[0-9a-z]{12} \d{4}-\d\d-\d\d .*(?:\n  .*)*", re.MULTILINE
)
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|\w+")
_ASIDE = re.compile(r"/[\w:-]+\s*$|\[Request interrupted|API Error|You've hit your .{0,20}limit")
_PLEASANTRIES = frozenset(
    """ahead all and awesome continue cool do done fine go good great hello hey hi it
    job keep going lgtm looks lot much next nice no now ok okay on perfect please
    proceed so sounds sure thank thanks that thats the this thx to me very work works
    yeah yep yes you a s again try retry undo revert gracias muchas vale sí sigue
    perfecto danke vielen dank ja weiter mach bitte gut merci beaucoup oui vas y parfait
    好的 好 谢谢 继续 可以 あり がと う うご ざい ます はい 続け て""".split()
)


def own_words(text: str) -> str:
    """Word for word, less what a client or a hook put there, and the middle of anything long."""
    text = _RECALLED_LINE.sub("", _INJECTED.sub("", _ends(text, _READ_CHARACTERS)))
    pieces = text.replace("\r\n", "\n").split("```")
    for number in range(1, len(pieces), 2):
        if pieces[number].count("\n") > LONGEST_BLOCK_LINES:
            pieces[number] = f"\n{LEFT_OUT}\n"
    return "```".join(pieces).strip()


def shortened(text: str) -> str:
    return _ends(text, LONGEST_TURN)


def is_chatter(text: str) -> bool:
    """Whether it says nothing that could be looked up, as `thanks` or `ok go on`."""
    words = _WORD.findall(text[:200].casefold())
    return bool(_ASIDE.match(text)) or (len(text) <= 200 and _PLEASANTRIES.issuperset(words))


def _ends(text: str, longest: int) -> str:
    """Cut between words, so that no part of a secret is left where masking would miss it."""
    if len(text) <= longest:
        return text
    head = text[: longest // 2].rsplit(None, 1)[:-1]
    tail = text[-longest // 2 :].split(None, 1)[1:]
    return "\n".join([*head, LEFT_OUT, *tail])

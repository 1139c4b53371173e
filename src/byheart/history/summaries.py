"""Cuts a request and a final answer down to one line each, by quoting and never by rewording."""

# ruff: noqa: SIM905
import re
from collections.abc import Iterable, Iterator

REQUEST_LENGTH = 100
OUTCOME_LENGTH = 150
LEFT_LENGTH = 240
_READ_CHARACTERS = 6000
_FEWEST_TOPIC_WORDS = 3

_CODE_BLOCK = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)", re.DOTALL | re.MULTILINE)
# Clients wrap what they add to a prompt in tags such as <system-reminder> and <ide_selection>.
_CLIENT_BLOCK = re.compile(r"<([a-z]+[_-][a-z_-]{1,40})(?: [^<>]{0,200})?>.*?</\1>", re.DOTALL)
_CLIENT_NOTE = re.compile(r"\[(?:Request interrupted|Image|Pasted text)[^\]\n]{0,200}\]")
_HEADING = re.compile(r"#{1,6} +|\*\*[^*]{1,80}\*\*:?$")
_BULLET = re.compile(r"(?:[-*+•>]|\d{1,2}[.)]) +(?:\[[ xX]\] +)?")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{1,500}\)")
_FOLDERS = re.compile(r"(?<![\w:/.@-])@?/?(?:[\w.@-]{1,80}/){2,20}(?=[\w-]+\.\w)")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+|(?<=[。！？])")
_WORD = re.compile(r"[\u2e80-\ud7ff]{1,2}|[^\W\d_][\w'’]+")
_PLAN_LABEL = re.compile(r"(?i)^(?:implementation )?plan ?[:—–-] *")
_OPENER = re.compile(
    r"(?i)^(?:(?:ok(?:ay)?|yes|yeah|great|good|perfect|excellent|nice|cool|thanks|now|so|and|also"
    r"|alright|hey|hi|hmm+|please|(?:can|could|would) (?:you|we)|let'?s)\b[\s,.!:—-]+)+"
)
_DONE = re.compile(
    r"(?i)^(?:(?:all )?(?:done|fixed|set|green|clean|good)|perfect|great|excellent|yes|no"
    r"|good (?:catch|question|point|call)|you're (?:absolutely )?right)\s*[.!,:—–-]+\s*"
    r"|^based on (?:my|the) [\w ]{1,40}, "
)
_ASIDE = re.compile(
    r"(?i)^(?:here(?:'s| is| are)|let me|now (?:let|i)|i'll|i (?:now )?have (?:a|the|all|enough)"
    r"|no response requested|api error|you've hit your|as expected)\b"
    r"|\b(?:pre-?existing|unrelated to|not related to|ide diagnostics)\b"
)
_LINE_NUMBERS = re.compile(r" \(~?lines? ~?\d[\d\s,~–-]{0,30}\)|(?<=\.\w\w):\d[\d–-]{0,12}")
_CHECKS = re.compile(
    r"(?i)\b(?:tests?|lint\w*|builds?|typecheck\w*|checks?|ci|fmt|everything|compiles?)\b.{0,60}"
    r"\b(?:pass\w*|clean\w*|green|succe\w+)\b|^(?:committed|pushed)\b"
)
ROUTINE_WORDS = frozenset(
    """a about above add address addressed after again ahead all already also an and any apply
    are as at be been both branch but by can change changed changes check ci clean code
    comment comments commit commits committed complete completed continue could create did
    do does doing don't done draft else everything feedback file files fine finish first
    fix fixed fixes following for from get git go good great had has have here here's how
    i'd i'll i'm i've if implement implementation implemented in into is issue issues it
    it's its just keep let let's lets like lint look looks made main make me merge
    modified more my need new next no not now of off ok okay on one open option or our out
    pass passes passing perfect plan please pls pr proceed pull push pushed ready rebase
    request resume retry review reviews run same second see should so some sounds step
    still successfully summary sure test tests than thank thanks that that's the their
    them then there these they thing things this those to too try two up update updated us
    use verify want was way we well were what what's when where which why will with work
    working works would yeah yep yes you you're your""".split()
)
_LEFT_HEADING = re.compile(
    r"(?i)(?:what(?:'s| is) (?:left|next)|what remains|next steps?|remaining(?: \w+){0,2}|to-?dos?"
    r"|still (?:to do|open|needed|missing|failing)|open (?:questions|items|issues)|follow-?ups?"
    r"|not (?:yet )?(?:done|implemented|addressed)|left to do|outstanding(?: \w+)?|known issues)"
    r"(?: \([^()]{0,60}\))?\s*(?::\s*(?P<rest>.*)|$)"
)
_LEFT_SENTENCE = re.compile(
    r"(?i)\b(?:still (?:needs?|fails?|failing|missing|broken|to (?:do|be)|ha(?:s|ve) to)"
    r"|(?:is|are) still (?:open|pending|red)|not yet \w+ed|(?:remains?|left) to (?:be|do)"
    r"|(?:have|has)(?:n't| not) (?:yet )?(?:been )?(?:run|tested|committed|pushed|done|added)"
    r"|you(?:'ll| will| still) need to|(?:the )?next step (?:is|would)"
    r"|(?:what|all that)(?:'s| is) left|what remains"
    r"|i (?:did not|didn't|couldn't) (?:get|finish))\b"
    r"|^next,|^(?:todo|left)\b"
)
_NOTHING_LEFT = re.compile(r"(?i)(?:none|nothing|no \w+|n/a|0)\b")
_PLEASANTRY = re.compile(
    r"(?i)anything else|what would you like|how can i help|make sense|is there (?:a|some)|^which"
)


def strip_client_text(prompt: str) -> str:
    """The start of the prompt, without what the client added to it."""
    own = _CLIENT_BLOCK.sub("", prompt[: 2 * _READ_CHARACTERS])
    return _CLIENT_NOTE.sub("", own).strip()[:_READ_CHARACTERS]


def count_topic_words(text: str) -> int:
    """Distinct words other than those of "yes, commit it and push"."""
    return len(set(_WORD.findall(text.casefold().replace("’", "'"))) - ROUTINE_WORDS)


def is_follow_up(prompt: str) -> bool:
    """Whether it names no subject of its own, as "now commit it and push"."""
    prose = " ".join(text for _, text in _read_lines(strip_client_text(prompt)))
    return count_topic_words(prose) < _FEWEST_TOPIC_WORDS


def summarise_request(prompt: str, earlier: str = "") -> str:
    """A plan's title, or the first sentences that have a subject.

    A follow-up such as "yes, go on" has none, and gets `earlier`, the line of the turn before.
    """
    lines = list(_read_lines(strip_client_text(prompt)))
    for index, (kind, text) in enumerate(lines[:2]):
        is_introduced = index == 0 or lines[0][1].endswith(":")
        if kind == "heading" and is_introduced and count_topic_words(text) >= 2:
            return shorten(_PLAN_LABEL.sub("", text), REQUEST_LENGTH)
    sentences = [part for _, text in lines for part in _SENTENCE_END.split(text) if part]
    whole = " ".join(sentences)
    if count_topic_words(whole) < _FEWEST_TOPIC_WORDS:
        return earlier or shorten(whole, REQUEST_LENGTH)
    start = next((at for at, part in enumerate(sentences) if count_topic_words(part) >= 2), 0)
    sentences[start] = _OPENER.sub("", sentences[start])
    return _join(sentences[start:], REQUEST_LENGTH, enough=70)


def summarise_outcome(answer: str) -> str:
    """The first statement of what was done or found, or nothing if there are only formalities."""
    return _join(_find_statements(answer), OUTCOME_LENGTH, enough=60)


def _find_statements(answer: str) -> Iterator[str]:
    """Lazily, since the first one or two of a long answer are enough."""
    for kind, text in _read_lines(answer[:_READ_CHARACTERS]):
        for whole in _SENTENCE_END.split(text) if kind != "heading" else ():
            sentence = _LINE_NUMBERS.sub("", _DONE.sub("", whole))
            topics = count_topic_words(sentence)
            is_formality = _ASIDE.search(sentence) or (_CHECKS.search(sentence) and topics < 9)
            is_label = sentence.endswith(":") and topics < 5
            if topics >= _FEWEST_TOPIC_WORDS and not (
                is_formality or is_label or "?" in whole[-1:]
            ):
                yield sentence


def find_what_is_left(answer: str) -> str:
    """Work that the answer says is open, or else the question that it ends on, or nothing."""
    lines = list(_read_lines(answer[-_READ_CHARACTERS:]))
    for index in reversed(range(len(lines))):
        if label := _LEFT_HEADING.match(lines[index][1]):
            items = [label["rest"]] if label["rest"] else _items_after(lines[index + 1 :])
            if items and not _NOTHING_LEFT.match(items[0]):
                return shorten("; ".join(item.rstrip(".:") for item in items), LEFT_LENGTH)
    closing = [
        (index, sentence)
        for index, (kind, text) in enumerate(lines)
        if kind == "text" and index >= len(lines) - 6
        for sentence in _SENTENCE_END.split(text)
    ]
    for index, sentence in closing:
        if _LEFT_SENTENCE.search(sentence):
            items = _items_after(lines[index + 1 :]) if sentence.endswith(":") else []
            return shorten(f"{sentence} {'; '.join(items)}".strip(), LEFT_LENGTH)
    last = [sentence for index, sentence in closing if index == len(lines) - 1 and sentence]
    if last and last[-1].endswith(("?", "？")) and not _PLEASANTRY.search(last[-1]):
        # "Want me to do that?" needs the sentence before it.
        before = last[-2:-1] if count_topic_words(last[-1]) < _FEWEST_TOPIC_WORDS else []
        return shorten(" ".join([*before, last[-1]]), LEFT_LENGTH)
    return ""


def shorten(text: str, length: int) -> str:
    """At most `length` characters and an ellipsis, cut between words where there are any."""
    if len(text) <= length:
        return text
    start = text[: length + 1].rpartition(" ")[0]
    return (start if len(start) > length // 2 else text[:length]).rstrip(" ,;:(—-") + "…"


def _read_lines(text: str) -> Iterator[tuple[str, str]]:
    """Each line of prose without its Markdown, as a "heading", an "item" or plain "text"."""
    for raw in _CODE_BLOCK.sub("", text).splitlines():
        line = raw.strip().removesuffix("\\")[:1000]  # a terminal's way to type a new line
        if line.startswith(("|", "[code]")) or not _WORD.search(line):
            continue
        kind = "heading" if _HEADING.match(line) else "text"
        if bullet := _BULLET.match(line):
            line = line[bullet.end() :]
            kind = "heading" if _HEADING.match(line) and line.endswith((":", ":**")) else "item"
        line = _LINK.sub(r"\1", line.lstrip("# ")).replace("**", "").replace("`", "")
        yield kind, " ".join(_FOLDERS.sub("", line).split())


def _items_after(lines: list[tuple[str, str]]) -> list[str]:
    """The list that the lines start with, or else their first paragraph."""
    items: list[str] = []
    for kind, text in lines:
        if kind != "item":
            return items or ([text] if kind == "text" else [])
        items.append(_SENTENCE_END.split(text)[0])
    return items


def _join(sentences: Iterable[str], length: int, enough: int) -> str:
    line = ""
    for sentence in sentences:
        separator = " " if line.endswith((".", "!", "?", ":")) else "; "
        line = f"{line}{separator}{sentence}" if line else sentence
        if len(line) >= enough:
            break
    return shorten(line.rstrip(":"), length)

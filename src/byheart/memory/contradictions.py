"""Whether two notes say different things about one subject, judged by their words alone.

A model cannot tell: to it, `limit is 100` is `limit is 500`.
"""

import re
from functools import cached_property
from itertools import pairwise, product

from byheart.domain.records import Memory
from byheart.search.entries import Mark, read_cues
from byheart.search.terms import terms, terms_in_chunk

LONGEST_CLAIM = 600
"""A longer note says many things, and one differing word does not set it against another."""
_READ_CHARACTERS = 1500
_OPENING_CHARACTERS = 60
_PUNCTUATION = "`'\"().,:;!"
_STEM = 5
_SHARED_BEFORE_A_LOOK = 0.35
_SAME_SUBJECT = 0.75
_MOST_SWAPPED = 2
_SHORT_STATEMENT = 20

_NEGATIONS = frozenset(
    terms("""not no never don't doesn't didn't cannot can't won't isn't aren't shouldn't mustn't
    avoid stop nicht nie niemals kein keine nunca jamás pas jamais не""")
) | {"不", "别", "勿", "ない"}
_BEFORE_A_VALUE = frozenset(
    terms("is are was be use uses prefer prefers on to with via by at as ist sind es est")
)
_TAKES_MANY = frozenset(terms("use uses prefer prefers"))
_NUMBERED_THINGS = frozenset(terms("issue ticket bug pr mr adr rfc commit migration released"))
_BEFORE_A_LAST_VALUE = frozenset(terms("in from under into every after before"))
_SMALL_WORDS = (_BEFORE_A_VALUE - {"prefer"}) | frozenset(
    terms("""the a an of in for from and or it its this that these we our you i they do does has
    have been will should must can please always now longer anymore any currently still all per
    each every here there when if so then than into also just""")
)
_REJECTS_NEXT = _NEGATIONS | frozenset(terms("instead rather over without"))
_RULE_WORDS = frozenset(
    terms("""use using run go going forward future ever again time next repo project rule only me my
    remember convention merk dir dass wir 记住""")
)
_RESTATED_SHARE = 0.75
_CHANGE = re.compile(
    r"\b(?:now(?:adays)?|no longer|any ?more|these days|from here on|going forward|henceforth"
    r"|from this (?:release|version)|as of|used to|previously|formerly|after all|end of life"
    r"|(?:is|are) (?:gone|back)|switch(?:e[ds])? (?:\w+ )?(?:to|from)"
    r"|(?:mov|chang|replac|migrat|renam|rais|lower|relax|tighten|increas|reduc|upgrad|downgrad|bump"
    r"|dropp|remov|delet|retir|revert|revers|lift|stopp|abandon|deprecat)ed"
    r"|jetzt|nicht mehr|ahora|ya no|désormais|maintenant)\b|现在|改为|改用|不再|変更|移行",
    re.IGNORECASE,
)
_GIVES_A_VALUE = re.compile(r"=|:\s")
_REASON = re.compile(r"[;.:,]\s|\s(?:because|since|so|as of|[-–—]+)\s|\s\(|[。，\n]")
DATED_TURN = re.compile(r"[\[(][^\])\n]{0,30}?\b\d{4}\b[^\])\n]{0,20}[\])] [^:\n]{1,30}: ")
"""Opens with its own date and a speaker."""
_TURN_MARKS = Mark.IN_SESSION | Mark.PERSONAL


class Claim:
    """A note's words. Each form is worked out only when a comparison gets that far."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._text = memory.text[:_READ_CHARACTERS]
        self.opening = _opening_words(memory.content)
        """Empty if it can disagree with nothing. Every hit of a recall needs it, so it is cheap."""

    @cached_property
    def words(self) -> frozenset[str]:
        """The text's terms, without small words."""
        return frozenset(terms(self._text)) - _SMALL_WORDS - _NEGATIONS

    @cached_property
    def is_turn(self) -> bool:
        """Something said in a conversation, which later turns neither repeat nor overrule."""
        if self.memory.form != "note" or DATED_TURN.match(self._text):
            return True
        cues = read_cues(self.memory, [self._text[:LONGEST_CLAIM]])[0]
        return bool(cues.marks & Mark.DECLARED_TURN or (cues.speaker and cues.marks & _TURN_MARKS))

    def overlap(self, other: "Claim") -> float:
        return _dice(self.words, other.words)

    @cached_property
    def tells_of_change(self) -> bool:
        return bool(_CHANGE.search(self._text))

    def is_sibling_of(self, other: "Claim") -> bool:
        """Whether they have one form and two subjects: `Mail uses port 1`, `Web uses port 2`."""
        (mine, my_verb), (theirs, their_verb) = self._subject, other._subject
        if not my_verb & their_verb or self.tells_of_change or other.tells_of_change:
            return False
        return bool(mine - other.words and theirs - self.words)

    @cached_property
    def _subject(self) -> tuple[set[str], set[tuple[str, str]]]:
        """The words before the first that leads to a value, and that one with each neighbour."""
        sequence = terms(self._text[:LONGEST_CLAIM])
        at = next((at for at, word in enumerate(sequence) if word in _BEFORE_A_VALUE), 0)
        names = {word for word in sequence[:at] if word in self.words and word[0].isalpha()}
        return names, set(pairwise(sequence[max(at - 1, 0) : at + 2]))

    def restates(self, rule: "Claim") -> bool:
        """Whether it has nearly all of a rule's words, with the same numbers and the same bans."""
        wanted = rule.words - _REJECTS_NEXT - _RULE_WORDS
        missing = wanted - self.words
        if not wanted or len(missing) > (1 - _RESTATED_SHARE) * len(wanted):
            return False
        if any(word[0].isdigit() for word in missing) or self.disagrees_with(rule):
            return False
        return rule._rejected() == self._rejected() & rule.words

    def _rejected(self) -> set[str]:
        """The first telling word after each `not`, `never` or `instead of`."""
        ignored = (_SMALL_WORDS | _RULE_WORDS) - _REJECTS_NEXT
        sequence = [word for word in terms(self._text) if word not in ignored]
        return {after for word, after in pairwise(sequence) if word in _REJECTS_NEXT}

    def disagrees_with(self, other: "Claim") -> bool:
        mine, theirs = self.opening, other.opening
        if len(mine & theirs) <= _SHARED_BEFORE_A_LOOK * min(len(mine), len(theirs)):
            return False
        one, two = self.memory, other.memory
        if one.subtree != two.subtree or (one.title and two.title and one.title != two.title):
            return False
        pairs = product(self._statements, other._statements)
        clashes = any(statement.clashes_with(theirs) for statement, theirs in pairs)
        return clashes and not (self.is_turn or other.is_turn)  # last, since it costs the most

    @cached_property
    def _statements(self) -> list["_Statement"]:
        """The whole, and the part before its reason."""
        content = self.memory.content.strip()
        whole, before_reason = _Statement(content), _REASON.split(content, 1)[0]
        is_label = content.startswith(":", len(before_reason))
        if is_label and _BEFORE_A_VALUE.isdisjoint(terms(before_reason)):  # `Setup step 2: ...`
            return [whole]
        opening = whole if before_reason == content else _Statement(before_reason)
        is_shorter = whole.is_long or len(opening.words) < len(whole.words)
        return [whole, opening] if is_shorter and len(opening.words) >= 3 else [whole]


class _Statement:
    def __init__(self, text: str) -> None:
        self._text = text
        self._spellings = frozenset(text.lower().split())
        self.is_long = len(self._spellings) > _SHORT_STATEMENT

    @cached_property
    def sequence(self) -> list[str]:
        sequence: list[str] = []
        for chunk in _GIVES_A_VALUE.sub(" is ", self._text).split():
            sequence += terms_in_chunk(chunk)[: 1 if chunk.isascii() else None]
        return sequence

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(self.sequence) - _SMALL_WORDS - _NEGATIONS

    @cached_property
    def numbers(self) -> frozenset[str]:
        return frozenset(word for word in self.words if word.lstrip("v$-")[:1].isdigit())

    @cached_property
    def is_denial(self) -> bool:
        return not _NEGATIONS.isdisjoint(self.sequence)

    def clashes_with(self, other: "_Statement") -> bool:
        # A clash needs nearly the same words, and long texts are slow to take apart.
        is_long = self.is_long or other.is_long
        if is_long and _dice(self._spellings, other._spellings) < _SHARED_BEFORE_A_LOOK:
            return False
        mine, theirs = self.words - other.words, other.words - self.words
        shared = len(self.words & other.words)
        if not shared:
            return False
        if self.is_denial != other.is_denial:
            # `Use pnpm` agrees with `Use pnpm, not npm`, which denies another word.
            denial, plain = (self, other) if self.is_denial else (other, self)
            is_same = not (mine and theirs) and _dice(self.words, other.words) >= _SAME_SUBJECT
            return is_same and denial._denied() in plain.words
        if self.is_denial or not (mine and theirs):  # two things may both be forbidden
            return False
        if mine & self.numbers and theirs & other.numbers:
            rest, other_rest = self.words - self.numbers, other.words - other.numbers
            is_same = (rest <= other_rest or other_rest <= rest) and (
                _dice(rest, other_rest) >= _SAME_SUBJECT
            )
            return is_same and not (self._labels(mine) or other._labels(theirs))
        is_swap = max(len(mine), len(theirs)) <= min(_MOST_SWAPPED, shared)
        return is_swap and self._holds_as_value(mine) and other._holds_as_value(theirs)

    def _denied(self) -> str | None:
        start = next(at for at, word in enumerate(self.sequence) if word in _NEGATIONS)
        near = (*self.sequence[start:], *reversed(self.sequence[:start]))
        return next((word for word in near if word in self.words), None)

    def _labels(self, words: frozenset[str]) -> bool:
        """Whether one of these numbers names a thing: `Worker 2 listens on 80`, `Fixed bug 7`."""
        opening = [word for word in self.sequence if word not in ("the", "a")]
        is_named = len(opening) > 3 and opening[0] in self.words
        named = {after for word, after in pairwise(opening) if word in _NUMBERED_THINGS}
        return not (words & self.numbers).isdisjoint(named | set(opening[1:2] if is_named else ()))

    def _holds_as_value(self, words: frozenset[str]) -> bool:
        """Whether these words stand together where a sentence has its value, not its subject."""
        places = [at for at, word in enumerate(self.sequence) if word in words]
        first, last = places[0], places[-1]
        if first == 0 or last - first > _MOST_SWAPPED:
            return False
        before = [word for word in self.sequence[:first] if word not in ("the", "a", "an")]
        ends = self.words.isdisjoint(self.sequence[last + 1 :])
        if ends and not _TAKES_MANY.isdisjoint(before[-1:]):  # `uses Go` leaves room for `uses Vue`
            return False
        is_last = ends and (
            self.sequence[first][0] == "-" or not _BEFORE_A_LAST_VALUE.isdisjoint(before[-1:])
        )
        return is_last or not _BEFORE_A_VALUE.isdisjoint(before[-1:])


def _opening_words(content: str) -> set[str]:
    if len(content) > LONGEST_CLAIM or DATED_TURN.match(content) or "?" in content[-2:]:
        return set()
    if "\n " in content or "\n\t" in content:  # code
        return set()
    opening = content[:_OPENING_CHARACTERS].lower()
    if " " not in opening[:12] and not opening.isascii():  # a script without spaces
        return set(opening)
    return {
        word.strip(_PUNCTUATION)[:_STEM]
        for word in opening.replace("=", " ").split()
        if word not in _SMALL_WORDS
    }


def _dice(one: frozenset[str], other: frozenset[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)

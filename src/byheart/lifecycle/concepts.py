"""The words that some notes share and the rest of their project seldom uses."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from itertools import chain

from byheart.importance import entities
from byheart.records import Memory
from byheart.search.terms import terms

NAMED = 3

_OPENING = 500
_HEADLINE = 80
_CLOSE_IN_TIME = timedelta(hours=24)
_LINK = re.compile(r"https?://\S+")
_WORD = re.compile(r"[^\W\d_][\w+#]{1,29}")
_FUNCTION_WORDS = re.compile(
    "a|about|after|all|also|always|an|and|any|are|as|at|back|be|because|been|before|being|but|by"
    "|can|could|did|do|does|doesn|don|each|few|for|from|get|had|has|have|here|how|if|in|instead"
    "|into|is|it|its|just|let|like|ll|make|many|may|me|more|most|must|my|need|never|no|not|now|of"
    "|off|often|on|once|one|only|or|other|our|out|over|re|same|see|should|so|some|something|than"
    "|that|the|their|them|then|there|these|they|think|this|those|through|to|too|two|up|us|use|used|uses"
    "|using|ve|very|want|wanted|was|way|we|were|what|when|where|whether|which|while|who|why|will|with"
    "|within|without|would|you|your"
).fullmatch


class Vocabulary:
    """How common each word is in a project, judged from a sample of its notes."""

    def __init__(self) -> None:
        self._notes = 0
        self._holding = Counter[str]()

    def learn(self, sample: Sequence[Memory]) -> None:
        self._notes += len(sample)
        self._holding.update(_holding(sample, _OPENING))

    def shared(self, memories: Sequence[Memory]) -> list[str]:
        """The most telling words among those in at least two, and a third, of these."""
        counts, headlined = _holding(memories, _OPENING), _holding(memories, _HEADLINE)
        least = max(2, len(memories) / 3)
        weights = {
            word: (count + headlined[word]) * self._rarity(word)
            for word, count in counts.items()
            if count >= least and not _FUNCTION_WORDS(word)
        }
        by_stem: dict[tuple[str, ...], str] = {}
        for word in sorted(weights, key=lambda word: (-weights[word], word))[: 3 * NAMED]:
            by_stem.setdefault(tuple(terms(word)), word)
        return list(by_stem.values())[:NAMED]

    def _rarity(self, word: str) -> float:
        return math.log1p((self._notes + 1) / (self._holding[word] + 1))


def reasons(one: Memory, other: Memory, vocabulary: Vocabulary) -> list[str]:
    """Why two notes belong together. Worked out when asked, so that no link keeps their words."""
    theirs = set(entities(other.text))
    named = [entity for entity in entities(one.text) if entity in theirs][:NAMED]
    shared = {
        "shared tags": [tag for tag in one.tags if tag in other.tags][:NAMED],
        "shared entities": named,
        "shared concepts": [word for word in vocabulary.shared([one, other]) if word not in named],
    }
    found = [f"{kind}: {', '.join(words)}" for kind, words in shared.items() if words]
    if abs(one.created_at - other.created_at) <= _CLOSE_IN_TIME:
        found.append("written within a day")
    return found


def _holding(memories: Sequence[Memory], length: int) -> Counter[str]:
    """How many of these have each word in their first `length` characters."""
    texts = (memory.text[:length].casefold() for memory in memories)
    return Counter(chain.from_iterable(set(_WORD.findall(_LINK.sub(" ", text))) for text in texts))

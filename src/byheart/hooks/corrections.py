"""Spots a prompt that probably corrects the agent for good, where `rules` is not sure enough.

"File names are kebab-case" has no word that marks it as a rule, so a logistic regression reads the
prompt's vector along with a few cues. `benchmarks/corrections.py` fits it.
"""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from byheart.embedding import Model
from byheart.hooks import rules
from byheart.hooks.messages import is_chatter

WEIGHTS = Path(__file__).parent / "data" / "corrections.json"
CUES_ONLY = "cues"
"""The key of the weights that serve without a model, or with one that has none of its own."""
LONGEST = 300
"""A longer prompt is a task, in which a correction is too small a part of the vector."""

REQUEST = (
    "byheart: if the user has just stated a correction or preference that outlasts this task, "
    "save it with `remember`, in one sentence that makes sense alone."
)

_ENQUIRY = re.compile(
    r"(?!.*\byou\b)(?:how|what|why|where|when|which|who|is|are|do|does|did|can|should)\b[^.?!]*\?",
    re.IGNORECASE,
)
"""One question that is not about the agent's conduct."""
_CUES = (
    *(rules.LASTING, rules.GENERAL, rules.ORDER, rules.PRACTICE, rules.STANDING_ORDER),
    *(rules.PREFERENCE, rules.TASK, rules.FOR_NOW, rules.NOT_AN_ORDER),
    *map(
        re.compile,
        (
            r"\bwe(?: (?:don'?t|do not|never|always|only|use|write|keep|prefer)\b|'re on\b)",
            r"\b(?:our|with us|here|everywhere|throughout|every|whenever|each time)\b",
            r"\b(?:you (?:keep|always|forgot|did it)|told you|how many times|stop \w+ing)\b",
            r"\b(?:never|ever|always|for good|no exceptions|policy|convention|rule)\b",
            r"(?:^|[,.] )(?:no|not|don'?t) \w",
            r"\b(?:let'?s|can (?:you|we)|could|i think|should|need to)\b",
            r"\b(?:this|that|it|the)\b",
            r"^\S+(?: \S+){0,2}$",  # three words at most
            r"^(?:\S+ ){20}",
            r"\?",
            r"[@/]\w",
            r"^(?:yes|yeah|ok|great|oh|hmm|ah)",
            r"\b(?:now|still|just|was|were|had|(?:i|we)'ve|(?:is|are|'m|'re) (?:not )?\w+ing)\b",
        ),
    ),
)


def is_candidate(prompt: str) -> bool:
    if len(prompt) > LONGEST or is_chatter(prompt) or _ENQUIRY.fullmatch(prompt):
        return False
    return bool(rules.typed_lines(prompt))


def read_features(prompt: str, model: Model | None) -> NDArray[np.float32]:
    """A constant, the cues, and with a model the prompt's vector."""
    plain = rules.plain_words(" ".join(rules.typed_lines(prompt)))
    cues = np.array([1, *(bool(cue.search(plain)) for cue in _CUES)], np.float32)
    return np.append(cues, model.load().encode(prompt, query=True).vector) if model else cues


def is_likely_correction(prompt: str, model: Model) -> bool:
    """Whether the prompt seems to correct the agent for good. It never waits for the model."""
    if not is_candidate(prompt):
        return rules.has_standing_order(prompt)
    weights = _load_weights()
    if model.loaded and model.fingerprint in weights:
        return bool(read_features(prompt, model) @ weights[model.fingerprint] > 0)
    return bool(read_features(prompt, None) @ weights[CUES_ONLY] > 0)


@cache
def _load_weights() -> dict[str, list[float]]:
    return dict(json.loads(WEIGHTS.read_bytes()))

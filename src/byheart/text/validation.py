"""Words pydantic's validation errors as sentences. None quotes the value: it may be secret."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

MAX_PROBLEMS = 5

_PREDICATES = {
    "missing": "is required",
    "extra_forbidden": "is not known",
    "literal_error": "must be {expected}",
    "greater_than": "is too small: it must be above {gt}",
    "greater_than_equal": "is too small: the least is {ge}",
    "less_than": "is too large: it must be below {lt}",
    "less_than_equal": "is too large: the limit is {le}",
    "too_short": "has too few items: give at least {min_length}",
    "too_long": "has too many items: the limit is {max_length}",
    "string_too_short": "is too short: the least length is {min_length}",
    "string_too_long": "is too long: the limit is {max_length} characters",
    "string_pattern_mismatch": "is not in the expected form",
    "string_unicode": "is not UTF-8",
    "json_invalid": "is not valid JSON: {error}",
    "finite_number": "must be a finite number",
}
"""By pydantic's type of error, which is stable where its messages are not."""

_EXPECTED_TYPES = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text",
    "path": "a path",
    "list": "a list",
    "tuple": "a list",
    "dict": "an object",
    "model": "an object",
    "datetime": "a date and time",
    "time": "a time with its unit, such as 90s",
    "byte": "a size, such as 100MB",
}
"""By the first word of the other types, such as `int_parsing`."""


def describe_problems(error: ValidationError, whole: str = "The input") -> str:
    """One sentence for each of the first fields that are wrong. `whole` names what holds them."""
    sentences: dict[str, str] = {}
    for problem in error.errors()[:MAX_PROBLEMS]:
        # A union reports one problem for each of its members.
        sentences.setdefault(_field_path(problem), describe_problem(problem, whole))
    return " ".join(sentences.values())


def describe_problem(problem: Mapping[str, Any], whole: str = "The input") -> str:
    field, kind = _field_path(problem), problem["type"]
    subject = f"`{field}`" if field else whole
    facts = {name: _format(value) for name, value in problem.get("ctx", {}).items()}
    if kind == "value_error":
        # A validator raises either a sentence of its own, or a predicate such as "is empty".
        message = facts["error"].rstrip(".")
        if not message[:1].islower():
            return f"{subject} is not valid. {message}." if field else f"{message}."
        return f"{subject} {message}."
    if kind in _PREDICATES:
        return f"{subject} {_PREDICATES[kind].format_map(facts)}."
    if expected := _EXPECTED_TYPES.get(kind.partition("_")[0]):
        return f"{subject} must be {expected}."
    return f"{subject} is not valid: {problem['msg']}."


def _format(value: object) -> str:
    return f"{value:,.15g}" if isinstance(value, int | float) else str(value)


def _field_path(problem: Mapping[str, Any]) -> str:
    """Pydantic's location, without the member of a union that it tried."""
    parts = map(str, problem["loc"])
    return ".".join(part for part in parts if part not in ("str", "datetime") and "[" not in part)

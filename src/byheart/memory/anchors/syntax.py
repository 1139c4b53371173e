"""The little that most programming languages share: comments, strings and ways to define a name."""

import re
from dataclasses import dataclass
from functools import cache
from posixpath import splitext

_HASH_COMMENTS = """py pyi pyx rb rake gemspec sh bash zsh fish ps1 pl pm r jl ex exs nim cr
yaml yml toml ini cfg conf properties mk cmake bzl nix graphql gd tcl coffee"""
_COMMENTS = {
    **dict.fromkeys(["", *_HASH_COMMENTS.split()], "hash"),
    **dict.fromkeys(("sql", "lua", "hs", "elm", "adb", "ads", "vhd"), "dash"),
    **dict.fromkeys(("clj", "cljs", "el", "lisp", "scm", "rkt"), "lisp"),
    **dict.fromkeys(("erl", "hrl", "tex"), "percent"),
    **dict.fromkeys(("php", "tf", "hcl"), "both"),
    **dict.fromkeys(("md", "mdx", "mdc", "rst", "txt", "adoc", "log", "csv", "jsonl"), "prose"),
    **dict.fromkeys(("lock", "map", "svg", "po", "ipynb"), "prose"),
}
_GENERATED = re.compile(r"\.min\.|-lock\.json$|(?:^|/)(?:dist|vendor)/")
_HASH = r"\#(?<![^\s]\#).*"
_SLASH = r"//(?<![:\\]//).*|/\*(?s:.*?)(?:\*/|\Z)"
_COMMENT_PATTERNS = {
    "hash": _HASH,
    "slash": _SLASH,
    "both": f"{_HASH}|{_SLASH}",
    "dash": r"--.*|/\*(?s:.*?)(?:\*/|\Z)",
    "lisp": r";.*",
    "percent": r"%.*",
    "prose": r"(?!)",
}
_STRING = (
    r'"""(?s:(?:[^"\\]|\\.|"(?!""))*+)"""'
    r"|'''(?s:(?:[^'\\]|\\.|'(?!''))*+)'''"
    r'|"(?:[^"\\\n]|\\.)*+"'
    r"|'(?:[^'\\\n]|\\.)*+'"
)
_TEMPLATE_OR_REGEX = (
    r"|`(?s:(?:[^`\\]|\\.)*+)`"
    r"|/(?:(?<=[=(,:!\[]/)|(?<=[=(,:|&?] /))(?![*/])(?:[^/\\\n\[]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/"
)


@dataclass(frozen=True, slots=True)
class Syntax:
    comment_or_string: re.Pattern[str]
    token: re.Pattern[str]
    indentation_counts: bool


def _family(path: str) -> str:
    return _COMMENTS.get(splitext(path)[1][1:].lower(), "slash")


def is_prose(path: str) -> bool:
    """Text about code, or made from it. It is read only where a note names it."""
    return _family(path) == "prose" or bool(_GENERATED.search(path))


def syntax_of(path: str) -> Syntax:
    return _syntax(_family(path))


@cache
def _syntax(family: str) -> Syntax:
    string = _STRING + (_TEMPLATE_OR_REGEX if family == "slash" else "")
    # Semicolons and closing commas are left to formatters, so they are no tokens.
    token = rf"u?(?:{string})|\d[\w.]*|[\w$]+|\\\S|,(?!\s*[)\]}}])|[^\s,;\\]"
    either = rf"(?P<comment>{_COMMENT_PATTERNS[family]})|{string}"
    return Syntax(re.compile(either), re.compile(token), family == "hash")


NAME = r"(?:[^\W\d]|\$)[\w$]*"
_MODIFIERS = r"(?:(?:pub\(\w+\)|[a-z_]+)[ \t]+){0,4}"
_NOT_A_TYPE = r"""(?!(?:return|new|else|elif|await|throw|raise|yield|case|if|for|while|switch|catch
    |with|import|from|assert|delete|typeof|not|in|and|or|go|defer|try|except|finally|lambda
    |function|super|echo|use)\b)"""
_TYPES = r"(?:[\w$:.]++(?:<[^=(){}]*>)?(?:\[\w*\])*+\??[ \t*&]+){0,6}?"


@cache
def definition_patterns() -> tuple[re.Pattern[str], ...]:
    """For the start of a line: a name after a keyword, before its parameters, or given a value."""
    by_keyword = rf"""\(?{_MODIFIERS}
        (?:def\w{{0,7}}|class|function\*?|fn|func(?:[ ]\([^()]*\))?|fun|struct|enum|union|interface
          |trait|type|module|object|record|protocol|macro_rules!|\#[ ]*define|sub|proc|message
          |namespace|(?i:create[ ](?:[a-z]+[ ]){{0,2}}?(?:table|view|index|function|procedure|type)
                     (?:[ ]if[ ]not[ ]exists)?))
        [ \t]+["*]?(?:{NAME}[.:])*(?P<name>{NAME})(?![\w$])(?![ ]from\b|,)"""
    by_parameters = rf"""{_NOT_A_TYPE}{_TYPES}(?:{NAME}::)*{_NOT_A_TYPE}(?P<name>{NAME})
        (?:<[^(){{}}]*>)?[ ]?\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)
        (?:[ \t]*(?::|->)[^;\n]*?|(?:[ \t]+[\w.,]+)*+)\s*\{{"""
    by_value = rf"""(?!\w+[ ]\w+[ ]=[ ]require\(){_NOT_A_TYPE}{_TYPES}
        (?:{NAME}\.)*["']?(?P<name>{NAME})["']?(?:\[\w*\])?
        [ \t]*(?:[:?+]?=(?![=>~])|<-|\??:(?!:))"""
    patterns = (by_keyword, by_parameters, by_value)
    return tuple(re.compile(pattern, re.VERBOSE) for pattern in patterns)

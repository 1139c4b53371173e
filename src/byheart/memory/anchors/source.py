"""One file's code, read without a parser: its definitions, and where a snippet stands in it."""

import heapq
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from posixpath import splitext

from xxhash import xxh3_64_hexdigest

from byheart.domain.records import SKETCH_DIGITS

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
    """How a family of languages writes its comments and strings."""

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
    """Patterns for a definition: a name after a keyword, before parameters, or given a value."""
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


_BEFORE_AN_EXPRESSION = frozenset(
    ("=", ":", ",", "(", "[", "return", "yield", "assert", "if", "elif", "while")
)
_AFTER_AN_EXPRESSION = frozenset((":", ",", ")", "]", "}", "\2"))
_WORD_OPERATORS = frozenset(("and", "or", "in", "is", "not", "instanceof", "as"))


def plain(token: str) -> str:
    """One spelling for a string's quotes and a number's letters."""
    if token[-1] in "'\"":
        return token.removeprefix("u").replace("'", '"').replace('\\"', '"')
    return token.lower() if token[0].isdigit() else token


def strip_formatting(tokens: list[str]) -> list[str]:
    """The tokens without brackets around a whole expression, and with adjacent strings joined."""
    needless = _needless_brackets(tokens)
    kept: list[str] = []
    for place, token in enumerate(tokens):
        if kept and len(token) > 1 and token[0] == '"' == kept[-1][-1]:
            kept[-1] = kept[-1][:-1] + token[1:]
        elif place not in needless:
            kept.append(token)
    return kept


def _needless_brackets(tokens: list[str]) -> set[int]:
    needless: set[int] = set()
    opened: list[int | None] = []
    for place, token in enumerate(tokens):
        if token in ("(", "[", "{"):
            before = tokens[max(place - 2, 0) : place]
            is_group = token == "(" and before and before[-1] in _BEFORE_AN_EXPRESSION
            is_comparison = before[-1:] == ["="] and before[0] in ("=", "!", "<", ">")
            opened.append(place if is_group and not is_comparison else None)
        elif token == "," and opened:
            opened[-1] = None
        elif token in (")", "]", "}") and opened:
            start, after = opened.pop(), tokens[place + 1 : place + 2]
            if start is not None and start + 1 < place and (not after or _ends_one(after[0])):
                needless |= {start, place}
    return needless


def _ends_one(token: str) -> bool:
    return token in _AFTER_AN_EXPRESSION or (token.isidentifier() and token not in _WORD_OPERATORS)


_SKETCH_LINES = 16
_LINE_DIGITS = 3
_HASHED_LINES = 100
_LARGE_CLASS_LINES = 20
_SAME_CLASS = 0.75
"""The share of its lines that a large class must keep."""
_CLASS = re.compile(r"^[^(=]*\b(?:class|struct|interface|trait|module|object|namespace)\s")
_HEADER_CHARACTERS = 2000
_LONGEST_LINE = 1000
_MOST_COMPARED = 500_000
"""More tokens than code needs: only a file that repeats the snippet's start gets there."""
_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")
_CONTINUERS = frozenset(("{", "end", "where", "-", "|"))
_EXPORTS = ("export", "pub")
_NOT_NEWLINE = re.compile(r"[^\n]")
_LINE_END = re.compile(r"[ \t,;]*(?:\n|\Z)")
_EXPRESSION_END = re.compile(r"[ \t]*(?:[,;)\]}\n]|\Z)")
_QUALIFIER = re.compile(r"\.|::|#")


@dataclass(frozen=True, slots=True)
class Definition:
    """A place where a name is defined."""

    name: str
    start: int
    """Of its first line."""
    indent: int
    by_value: bool

    @property
    def is_minor(self) -> bool:
        """Whether this may be a mere local variable, argument or key."""
        return self.by_value and self.indent > 0

    @property
    def prominence(self) -> tuple[bool, int, bool]:
        """Least for the definition that a bare name most likely means."""
        return self.is_minor, self.indent, self.by_value


@dataclass(frozen=True, slots=True)
class CodeBlock:
    """The whole of one or more definitions."""

    tokens: list[str]
    start: int
    end: int

    @property
    def digest(self) -> str:
        return _hash("\0".join(strip_formatting(self.tokens)))


def name_of(symbol: str) -> str:
    """`send`, for `Session.send`."""
    return _QUALIFIER.split(symbol)[-1]


class SourceFile:
    """The text of one file, with what is derived from it cached."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self._syntax = syntax_of(path)
        self._defined: dict[str, bool] = {}

    @cached_property
    def code(self) -> str:
        """The text, with spaces in place of comments and docstrings."""
        return self._syntax.comment_or_string.sub(self._blanked, self.text)

    @cached_property
    def tokens(self) -> list[str]:
        return [plain(token) for token in self._syntax.token.findall(self.code)]

    @cached_property
    def names(self) -> frozenset[str]:
        """The words in its code."""
        return frozenset(re.findall(r"[A-Za-z_]\w{2,}", self.code))

    def defines(self, name: str) -> bool:
        """Whether it defines the name as more than a local variable or a key."""
        if name not in self._defined:
            self._defined[name] = any(not found.is_minor for found in self.definitions(name))
        return self._defined[name]

    @property
    def digest(self) -> str:
        return CodeBlock(self.tokens, 0, 0).digest

    @cached_property
    def sketch(self) -> str:
        """A sample of the lines, which any copy of the file would draw alike."""
        return "".join(heapq.nsmallest(_SKETCH_LINES, self._line_hashes))

    def share_of(self, sketch: str) -> float:
        """How much of the sketched file is in this one."""
        sample = _pieces(sketch, SKETCH_DIGITS)
        return len(sample & self._line_hashes) / len(sample) if sample else 0

    def definitions(self, symbol: str) -> list[Definition]:
        """The most prominent definitions of a name, or of `Owner.name`."""
        *owners, name = _QUALIFIER.split(symbol)
        found = self._named(name)
        if owners and found:
            bodies = [self.block([owner]) for owner in _foremost(self._named(owners[-1]))]
            on_line = re.compile(rf"(?<![\w$]){re.escape(owners[-1])}\b[^=(]*{re.escape(name)}")
            found = [
                definition
                for definition in found
                if any(body.start < definition.start < body.end for body in bodies)
                or on_line.search(self.line_at(definition.start))
            ]
        return _foremost(found)

    def all_definitions(self) -> Iterator[Definition]:
        starts = (line.start() for line in re.finditer(r"^[ \t]*\S", self.code, re.MULTILINE))
        return filter(None, (self._definition_at(self.code, start) for start in starts))

    def block(self, definitions: list[Definition]) -> CodeBlock:
        """The name is left out, so that a renamed definition has the same digest."""
        tokens, end = [], 0
        for definition in definitions:
            own, end = self._body(definition)
            tokens += ["\1" if token == definition.name else token for token in own]
        return CodeBlock(tokens, definitions[0].start, end)

    def line_hashes(self, block: CodeBlock) -> str:
        lines = islice(self._lines(block), _HASHED_LINES)
        return "".join(dict.fromkeys(_hash(line)[:_LINE_DIGITS] for _, line in lines))

    def is_same_large_class(self, definition: Definition, line_hashes: str) -> bool:
        """Whether it is a class or the like, too large for a few changed lines to matter."""
        old = _pieces(line_hashes, _LINE_DIGITS)
        if len(old) < _LARGE_CLASS_LINES or not _CLASS.search(self.line_at(definition.start)):
            return False
        lines = islice(self._lines(self.block([definition])), 2 * _HASHED_LINES)
        kept = old.intersection(_hash(line)[:_LINE_DIGITS] for _, line in lines)
        return len(kept) >= _SAME_CLASS * len(old)

    def first_new_line(self, block: CodeBlock, line_hashes: str) -> int | None:
        """Where the block's first line starts that is not among the hashed ones."""
        old = _pieces(line_hashes, _LINE_DIGITS)
        lines = islice(self._lines(block), _HASHED_LINES)
        return next((at for at, line in lines if _hash(line)[:_LINE_DIGITS] not in old), None)

    def surroundings(self, snippet: str, end: int) -> set[str]:
        """Hashes of the lines around the copy of the snippet that ends there."""
        before = self.code[max(end - _HEADER_CHARACTERS - len(snippet), 0) : end].split("\n")
        after = self.code[end : end + _HEADER_CHARACTERS].split("\n")[1:]
        sides = (reversed(before[: -snippet.count("\n") - 1]), after)
        telling = ((line.strip() for line in side if len(line.strip()) > 12) for side in sides)
        return {_hash(line)[:SKETCH_DIGITS] for side in telling for line in islice(side, 2)}

    def has_in_surroundings(self, snippet: str, hashes: str) -> bool:
        """Whether a copy of the snippet has most of these lines around it."""
        old = _pieces(hashes, SKETCH_DIGITS)
        around = (self.surroundings(snippet, end) for end in self.occurrences(snippet))
        return any(2 * len(old & lines) >= len(old) for lines in around)

    def occurrences(self, snippet: str) -> list[int]:
        """Where each copy of the snippet ends, whatever its spacing and quotes."""
        wanted = SourceFile(self.path, snippet.rstrip(", \n")).tokens
        if not wanted:
            return []
        opening = "u?[\"']" if wanted[0][0] == '"' else re.escape(wanted[0])
        boundary = r"(?<![\w$])" if wanted[0][0].isidentifier() else ""
        ends, compared = [], 0
        for start in re.finditer(boundary + opening, self.code):
            if compared > _MOST_COMPARED:
                break
            tokens = self._syntax.token.finditer(self.code, start.start())
            for expected in wanted:
                compared += 1
                if (token := next(tokens, None)) is None or plain(token[0]) != expected:
                    break
            else:
                assert token
                ends.append(token.end())
        return ends

    def ends_line(self, position: int) -> bool:
        return bool(_LINE_END.match(self.code, position))

    def ends_expression(self, position: int) -> bool:
        return bool(_EXPRESSION_END.match(self.code, position))

    def line_at(self, position: int) -> str:
        return self.code[self.code.rfind("\n", 0, position) + 1 : _line_end(self.code, position)]

    def line_number(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def _blanked(self, found: re.Match[str]) -> str:
        if found["comment"] is None:
            if not (self._syntax.indentation_counts and found[0][:3] in ('"""', "'''")):
                return found[0]
            before = self.text[max(found.start() - 200, 0) : found.start()].rstrip("rRuU \t")
            if before[-1:] not in ("", "\n") or before.rstrip()[-1:] in ("(", ",", "=", "\\"):
                return found[0]
        return _NOT_NEWLINE.sub(" ", found[0]) if "\n" in found[0] else " " * len(found[0])

    @cached_property
    def _line_hashes(self) -> set[str]:
        lines = {line.strip() for line in self.text.split("\n")}
        telling = [line for line in lines if len(line) > 3] or lines
        return {_hash(line)[:SKETCH_DIGITS] for line in telling}

    @cached_property
    def _string_edges(self) -> list[int]:
        """The start and end of each string that spans lines."""
        strings = self._syntax.comment_or_string.finditer(self.code)
        return [edge for string in strings if "\n" in string[0] for edge in string.span()]

    def _named(self, name: str) -> list[Definition]:
        starts, at = [], self.text.find(name)
        while at >= 0:
            starts.append(self.text.rfind("\n", 0, at) + 1)
            at = self.text.find(name, _line_end(self.text, at))
        # Most files only use the name, which their raw text shows at less cost.
        for text in ("text", "code"):
            found = (self._definition_at(getattr(self, text), start) for start in starts)
            definitions = [
                definition for definition in found if definition and definition.name == name
            ]
            if not (starts := [definition.start for definition in definitions]):
                return []
        return [
            definition
            for definition in definitions
            if not bisect_right(self._string_edges, definition.start) % 2
        ]

    @staticmethod
    def _definition_at(text: str, start: int) -> Definition | None:
        line = text[start : _line_end(text, start)]
        if len(line) > _LONGEST_LINE:
            return None
        indent, patterns = len(line) - len(line.lstrip()), definition_patterns()
        for pattern in patterns:
            if header := pattern.match(text, start + indent, start + _HEADER_CHARACTERS):
                return Definition(header["name"], start, indent, pattern is patterns[-1])
        return None

    def _body(self, definition: Definition) -> tuple[list[str], int]:
        """A definition's tokens, and the first line that is neither inside it nor closes it."""
        code, tokens, depth = self.code, list[str](), 0
        end, levels = self._first_decorator(definition), [definition.indent]
        for found in self._syntax.token.finditer(code, end):
            token, start = found[0], found.start()
            if (newline := code.rfind("\n", end, start)) >= definition.start:
                indent = start - newline - 1
                if indent == definition.indent and token in _CLOSERS and depth > 0:
                    depth = 1
                elif depth <= 0 and indent <= definition.indent:
                    if indent < definition.indent or token not in _CONTINUERS:
                        break
                elif depth == 0 and self._syntax.indentation_counts:
                    while levels[-1] > indent:
                        tokens.append("\2")
                        levels.pop()
                    levels += [indent] * (levels[-1] < indent)
            depth += (token in _OPENERS) - (token in _CLOSERS)
            if tokens or token not in _EXPORTS:
                tokens.append(plain(token))
            end = found.end()
        return tokens[:-1] if tokens[-1:] == [","] else tokens, end

    def _first_decorator(self, definition: Definition) -> int:
        start = definition.start
        while start and (line := self.line_at(start - 1)).lstrip().startswith(("@", "#[")):
            start -= len(line) + 1
        return start

    def _lines(self, block: CodeBlock) -> Iterator[tuple[int, str]]:
        for line in re.compile(r"\S.*").finditer(self.code, block.start, block.end):
            yield line.start(), "".join(line[0].split()).replace("'", '"').rstrip(",;")


def _foremost(definitions: list[Definition]) -> list[Definition]:
    first = min((definition.prominence for definition in definitions), default=None)
    return [definition for definition in definitions if definition.prominence == first]


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def _hash(text: str) -> str:
    return xxh3_64_hexdigest(text.encode())


def _pieces(hashes: str, digits: int) -> set[str]:
    return {hashes[at : at + digits] for at in range(0, len(hashes), digits)}

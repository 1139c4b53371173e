"""Cites code in an old release of a library, and checks those anchors against a later release.

    python benchmarks/anchors.py OLD NEW [OLD NEW ...]

Each is a folder of unpacked Python, JavaScript or TypeScript source. The truth comes from real
parsers, which anchors never use: `ast`, and tree-sitter, which must be installed with its
`tree-sitter-javascript` and `tree-sitter-typescript` grammars. Code is unchanged when its syntax
tree is the same, apart from comments, docstrings and quotes. It has moved when its file no longer
defines it, and another file defines it alike.
"""

import argparse
import ast
import random
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from byheart.memory.anchors.checks import check
from byheart.memory.anchors.citations import citations, find_anchors
from byheart.memory.anchors.tree import WorkingTree

SNIPPETS_A_FILE = 8
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DECLARATIONS = {
    *("function_declaration", "function_signature", "class_declaration", "method_definition"),
    *("abstract_class_declaration", "interface_declaration", "type_alias_declaration"),
    *("enum_declaration", "method_signature"),
}


@dataclass(frozen=True)
class Parsed:
    symbols: dict[str, str]
    """The syntax tree of each definition, by its qualified name."""
    statements: list[tuple[str, str, str]]
    """For each simple statement: the definition around it, its text and its syntax tree."""


def parse_python(text: str) -> Parsed:
    module = ast.parse(text)
    for node in ast.walk(module):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [one for one in body if not _is_docstring(one)]
        if isinstance(node, ast.Constant):
            node.kind = None
    symbols: dict[str, str] = defaultdict(str)
    statements, lines = [], text.split("\n")
    for name, node in _python_definitions(module, ""):
        symbols[name] += ast.dump(node)
        for one in () if isinstance(node, ast.ClassDef) else ast.walk(node):
            if isinstance(one, ast.Assign | ast.Return | ast.Raise | ast.Expr):
                quoted = "\n".join(lines[one.lineno - 1 : one.end_lineno]).strip()
                statements.append((name, quoted, ast.dump(one)))
    return Parsed(symbols, statements)


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)


def _python_definitions(parent: Any, owner: str) -> Iterator[tuple[str, ast.AST]]:
    for node in [*parent.body, *getattr(parent, "orelse", ())]:
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            yield owner + node.name, node
            if isinstance(node, ast.ClassDef) and not owner:
                yield from _python_definitions(node, f"{node.name}.")
        elif isinstance(node, ast.If | ast.Try):
            yield from _python_definitions(node, owner)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and not owner:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name):
                yield target.id, node


def parse_script(text: str, suffix: str) -> Parsed:
    import tree_sitter
    import tree_sitter_javascript
    import tree_sitter_typescript

    grammar = (
        tree_sitter_typescript.language_typescript()
        if suffix == ".ts"
        else tree_sitter_javascript.language()
    )
    root = tree_sitter.Parser(tree_sitter.Language(grammar)).parse(text.encode()).root_node
    symbols: dict[str, str] = defaultdict(str)
    statements = []
    for name, node in _script_definitions(root, ""):
        symbols[name] += _shape(node)
        for one in () if "class" in node.type else _descendants(node):
            if one.type.removesuffix("_statement") in ("expression", "return", "throw") and (
                one.type.endswith("_statement")
            ):
                statements.append((name, one.text.decode(), _shape(one)))
    return Parsed(symbols, statements)


def _script_definitions(parent: Any, owner: str) -> Iterator[tuple[str, Any]]:
    for child in parent.named_children:
        node = child.child_by_field_name("declaration") or child
        first = node.named_children[0] if node.named_children else node
        if node.type in _DECLARATIONS:
            name = node.child_by_field_name("name").text.decode()
            yield owner + name, node
            if "class" in node.type:
                yield from _script_definitions(node.child_by_field_name("body"), f"{name}.")
        elif first.type == "variable_declarator" and b"require(" not in first.text[:200]:
            yield first.child_by_field_name("name").text.decode(), node
        elif first.type == "assignment_expression":
            target = first.child_by_field_name("left").text.decode()
            if "exports" not in target:
                yield target.replace(".prototype", ""), node


def _descendants(node: Any) -> Iterator[Any]:
    yield node
    for child in node.children:
        yield from _descendants(child)


def _shape(node: Any) -> str:
    leaves = (one for one in _descendants(node) if not one.children)
    ignored = ("comment", ";", ",", '"', "'")
    return " ".join(leaf.text.decode() for leaf in leaves if leaf.type not in ignored)


def parse_release(root: Path) -> dict[str, Parsed]:
    parsed = {}
    for file in sorted(root.rglob("*")):
        path = file.relative_to(root).as_posix()
        is_source = {"dist", "test", "examples"}.isdisjoint(path.split("/")) and ".d." not in path
        if is_source and file.suffix in (".py", ".js", ".ts") and file.is_file():
            text = file.read_text(encoding="utf-8")
            is_python = file.suffix == ".py"
            parsed[path] = parse_python(text) if is_python else parse_script(text, file.suffix)
    return parsed


def cases(old: dict[str, Parsed], new: dict[str, Parsed]) -> Iterator[tuple[str, str, str]]:
    """The kind of each citation, the note that makes it, and what really became of the code."""
    definitions = {item for parsed in new.values() for item in parsed.symbols.items()}
    chance, nothing = random.Random(1), Parsed({}, [])
    for path, before in old.items():
        after = new.get(path, nothing)
        for name, shape in before.symbols.items():
            if name in after.symbols:
                fate = "unchanged" if after.symbols[name] == shape else "changed"
            else:
                fate = "moved" if (name, shape) in definitions else "removed"
            if all(part.isidentifier() for part in name.split(".")):
                yield "symbol", f"Mind `{name}` in {path}", fate
        copies = Counter(shape for _, _, shape in before.statements)
        quotable = [
            (owner, text, shape)
            for owner, text, shape in before.statements
            if copies[shape] == 1 and 20 <= len(text) <= 400 and "`" not in text
        ]
        for owner, text, shape in chance.sample(quotable, min(SNIPPETS_A_FILE, len(quotable))):
            heirs = [one for one in new.values() if owner not in after.symbols]
            if any(shape == other for _, _, other in after.statements):
                fate = "unchanged"
            elif any((owner, shape) == (o, s) for one in heirs for o, _, s in one.statements):
                fate = "moved"
            else:
                fate = "changed" if owner in after.symbols else "removed"
            yield "snippet", f"In {path}:\n```\n{text}\n```", fate


def copy_renamed(root: Path, copy: Path) -> None:
    for number, path in enumerate(parse_release(root)):
        shutil.copy2(root / path, copy / f"{number}{Path(path).suffix}")


def measure(old: Path, new: Path, checked: Path, verbose: bool) -> Counter[str]:
    before, after, counts = WorkingTree(old), WorkingTree(checked), Counter[str]()
    for kind, note, fate in cases(parse_release(old), parse_release(new)):
        anchors = find_anchors(before, [citations(note)], None)[0]
        verdicts = [check(after, anchor) for anchor in anchors]
        is_marked, is_true = any(one.stale for one in verdicts), fate in ("unchanged", "moved")
        counts[fate] += 1
        counts["anchored"] += any(one.symbol or one.snippet for one in anchors)
        counts["false marks" if is_true else "true marks"] += is_marked
        if verbose and is_marked == is_true:
            spelled = [(one.symbol, bool(one.snippet)) for one in anchors]
            print(fate, kind, repr(note[:150]), spelled, verdicts, file=sys.stderr)
    return counts


def row(name: str, counts: Counter[str]) -> str:
    false, true = counts["changed"] + counts["removed"], counts["unchanged"] + counts["moved"]
    return (
        f"| {name} | {counts['anchored']} of {false + true} "
        f"| {counts['true marks']} of {false} ({counts['true marks'] / false:.1%}) "
        f"| {counts['false marks']} of {true} ({counts['false marks'] / true:.1%}) "
        f"| {counts['moved']} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="+", type=Path)
    parser.add_argument("--verbose", action="store_true", help="print each wrong verdict")
    arguments = parser.parse_args()
    print("| Releases | Anchoring | Changed or removed, marked | Others, marked | Moved |")
    print("|---|--:|--:|--:|--:|")
    for old, new in zip(arguments.releases[::2], arguments.releases[1::2], strict=True):
        name = f"{old.name} to {new.name}"
        print(row(name, measure(old, new, new, arguments.verbose)), flush=True)
        with tempfile.TemporaryDirectory() as folder:
            copy_renamed(new, Path(folder))
            print(
                row(
                    "the same, every file renamed",
                    measure(old, new, Path(folder), arguments.verbose),
                )
            )


if __name__ == "__main__":
    main()

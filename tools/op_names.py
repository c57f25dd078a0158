"""A lint rule: outside its own file, the models and their theorems, no source names an indexed op.

Usage: python tools/op_names.py [ROOT]. It reads code, strings, comments and docstrings alike.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from strideproof.models.ir.ops import INDEXED_OPS, aliases

CHECKED = ("src", "verify", "strategies", "models/ir")
EXEMPT = ("verify/proofs/theorems",)
# English or NumPy has these too, so they count only where they are used as an op's name.
PLAIN = {"index", "take", "unique", "nonzero", "arange"}
_ALSO_KEYS = {"index", "unique"}  # of operands and case files, so a bare string may be either

_NAMES = [name for name in INDEXED_OPS if name not in PLAIN]
_OTHER_NAMES = [name for name in aliases() if "_" in name]
# The prover and the watcher know NumPy by the names of its functions, some of which ops have too.
# PyTorch and Triton share those names.
_NUMPY = (
    "verify/proofs/python/",
    "verify/proofs/triton/",
    "verify/triton/marking.py",
    "verify/targets/python_watch.py",
)

_SPELLED = re.compile(
    # in any identifier, path or sentence, also as CamelCase
    "|".join(
        rf"(?<![A-Za-z])(?i:{name})(?![a-z])|{name.title().replace('_', '')}(?![a-z])"
        for name in _NAMES
    )
    + rf"|\b(?:{'|'.join(_OTHER_NAMES)})\b"
)
_WORD, _SURE_WORD = (f"({'|'.join(sorted(words))})" for words in (PLAIN, PLAIN - _ALSO_KEYS))
_USED_AS_NAME = re.compile(
    rf"""--ops?[ =](?:\w+,)*{_WORD}\b|\bops?["']? ?[=:] ?\[?\\?["']{_WORD}\\?["']"""
    rf"""|\bops?[./]{_WORD}\b(?!\()|\bop [`"']{_WORD}[`"']|\b[Tt]he [`"']?{_WORD}[`"']? op\b"""
    rf"""|[`"']{_SURE_WORD}[`"']"""
)
_HOLDS_OPS = re.compile(r"(?i)(^|[_.])ops?(\.name|\.get)?$|^(Node|Case\.single|cases|fuzz)$")


def _strings(node: ast.AST) -> list[ast.Constant]:
    """The node if it is a string, or the strings that it lists."""
    items = node.keys if isinstance(node, ast.Dict) else getattr(node, "elts", [node])
    return [one for one in items if isinstance(one, ast.Constant) and isinstance(one.value, str)]


def _in_an_ops_place(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of a node that stand where an op's name does."""
    pairs: list[tuple[ast.AST | str | None, list[ast.expr]]] = []
    if isinstance(node, ast.Compare):
        sides = [node.left, *node.comparators]
        pairs = [(side, sides) for side in sides]
    elif isinstance(node, ast.Call):
        pairs = [(node.func, node.args[:1]), *((k.arg, [k.value]) for k in node.keywords)]
    elif isinstance(node, ast.Subscript):
        pairs = [(node.value, [node.slice])]
    elif isinstance(node, ast.Assign):
        pairs = [(target, [node.value]) for target in node.targets]
    elif isinstance(node, ast.AnnAssign) and node.value:
        pairs = [(node.target, [node.value])]
    elif isinstance(node, ast.Match):
        cases = (one for case in node.cases for one in ast.walk(case.pattern))
        pairs = [(node.subject, [one.value for one in cases if isinstance(one, ast.MatchValue)])]
    for holder, parts in pairs:
        if _HOLDS_OPS.search(ast.unparse(holder) if isinstance(holder, ast.AST) else holder or ""):
            yield from parts


def _in_code(text: str) -> Iterator[tuple[int, str]]:
    for node in ast.walk(ast.parse(text)):
        for one in (one for part in _in_an_ops_place(node) for one in _strings(part)):
            if one.value in PLAIN:
                yield one.lineno, str(one.value)
        if isinstance(node, ast.ImportFrom) and (node.module or "").endswith("models.ops"):
            yield from ((node.lineno, one.name) for one in node.names if one.name in PLAIN)


def violations(root: Path) -> Iterator[str]:
    for folder in CHECKED:
        for path in sorted((root / folder).rglob("*")):
            where = path.relative_to(root).as_posix()
            linked = not path.resolve().is_relative_to((root / folder).resolve())
            built = "__pycache__" in where or ".egg-info/" in where
            if linked or built or not path.is_file() or where.startswith(EXEMPT):
                continue
            text = path.read_text(encoding="utf-8", errors="replace")
            found = set(_in_code(text)) if path.suffix == ".py" else set()
            for number, line in enumerate([where, *text.split("\n")]):
                found |= {(number or 1, one[0]) for one in _SPELLED.finditer(line)}
                found |= {
                    (number or 1, one[one.lastindex or 0]) for one in _USED_AS_NAME.finditer(line)
                }
            if where.startswith(_NUMPY):
                found = {one for one in found if not hasattr(np, one[1])}
            for number, name in sorted(found):
                yield f"{where}:{number}: names the op {name}; ask the op's declaration instead"


if __name__ == "__main__":
    lines = list(violations(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent))
    sys.exit("\n".join(lines) or 0)

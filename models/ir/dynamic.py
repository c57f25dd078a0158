"""Sizes and strides that are symbols when a kernel is planned and numbers when it runs."""

import ast
import operator
from collections.abc import Iterable, Mapping
from math import prod
from typing import Any

from strideproof.models.ir.errors import CaseError, suggest

MAX_EXPRESSION_CHARS = 400
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}


class Dynamic(int):
    """An integer that remembers its formula, such as `4*m + 1`.

    It is its run-time value to all code but planners, which read `text`. Arithmetic on it gives
    plain integers, while shape rules copy sizes, so a symbol follows its axis through a graph.
    """

    text: str
    symbols: dict[str, int]

    def __new__(cls, text: str, symbols: Mapping[str, int]) -> "Dynamic":
        tree = parse(text)
        self = super().__new__(cls, evaluate(tree, symbols))
        self.text = ast.unparse(tree)
        self.symbols = {name: symbols[name] for name in names(tree)}
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Dynamic, (self.text, self.symbols)


def parse(text: str) -> ast.expr:
    """A formula of names, integers, `+`, `-` and `*`. It is never executed."""
    problem = f"{text[:40]!r} is not a formula; use names, integers, +, - and *"
    if len(text.replace(" ", "")) > MAX_EXPRESSION_CHARS:  # `Dynamic.text` adds spaces
        raise CaseError("", f"a formula has at most {MAX_EXPRESSION_CHARS} characters; shorten it")
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        raise CaseError("", problem) from None
    allowed = (ast.BinOp, ast.UnaryOp, ast.USub, ast.Name, ast.Load, *_OPERATORS)
    for node in ast.walk(tree):
        is_integer = isinstance(node, ast.Constant) and type(node.value) is int
        if not is_integer and not isinstance(node, allowed):
            raise CaseError("", problem)
    return tree


def names(tree: ast.expr) -> list[str]:
    return sorted({node.id for node in ast.walk(tree) if isinstance(node, ast.Name)})


def evaluate(tree: ast.expr, symbols: Mapping[str, Any]) -> Any:
    """The value of a parsed formula, in whatever kind of number `symbols` holds."""
    if isinstance(tree, ast.BinOp):
        left, right = evaluate(tree.left, symbols), evaluate(tree.right, symbols)
        return _OPERATORS[type(tree.op)](left, right)
    if isinstance(tree, ast.UnaryOp):
        return -evaluate(tree.operand, symbols)
    if isinstance(tree, ast.Name):
        if tree.id not in symbols:
            fix = suggest(tree.id, symbols) if symbols else 'give its value in "symbols"'
            raise CaseError("", f"unknown symbol {tree.id!r}; {fix}")
        return symbols[tree.id]
    assert isinstance(tree, ast.Constant)
    return tree.value


def symbols_of(numbers: Iterable[int]) -> dict[str, int]:
    """The run-time value of every symbol that these numbers mention."""
    found: dict[str, int] = {}
    for number in numbers:
        if isinstance(number, Dynamic):
            for name, value in number.symbols.items():
                if found.setdefault(name, value) != value:
                    raise CaseError(f"symbols.{name}", "has two values; give it one")
    return found


def product(*factors: int) -> int:
    """The product, as a formula if any factor is one."""
    formulas = [f"({factor.text})" for factor in factors if isinstance(factor, Dynamic)]
    if not formulas:
        return prod(factors)
    constant = prod(factor for factor in factors if not isinstance(factor, Dynamic))
    return Dynamic("*".join([str(constant)] * (constant != 1) + formulas), symbols_of(factors))


def spell(number: int) -> int | str:
    """As a case file writes it."""
    return number.text if isinstance(number, Dynamic) else int(number)

"""Building a graph node by node, with the range of every value known.

The ranges decide which op may come next. So nothing overflows, leaves the domain of `sqrt`, or
hangs on a comparison that rounding could turn, and nearly every element can be compared.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import exp, inf, log2, prod, sqrt
from typing import Any, NamedTuple

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import FLOATS, INEXACT, REALS, integer_range
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.node import infer
from strideproof.models.ir.settings import Machine
from strideproof.models.ir.shapes import Type
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import values
from strideproof.strategies.traits import Layout

COMPARISONS = ("lt", "ge", "le", "gt", "eq", "ne")
_SELECTING = ("abs", "neg", "relu", "minimum", "maximum", "where", "reduce_max", "reduce_min")
# Well inside float16, so that any float may be cast to any other.
_MOST_MAGNITUDE = 2.0**14
_EXACT_IN_ANY_FLOAT = 256


class Term(NamedTuple):
    """A value of the graph. It is `exact` if no legal rounding changes it."""

    name: str
    dtype: str
    shape: Shape
    low: float
    high: float
    exact: bool = True

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)


def _range(op: str, args: Sequence[Term], terms: int) -> tuple[float, float]:
    """Bounds on the true result, before any wrapping. `terms` meet in each result of a reduce."""
    first = args[0]
    if op in COMPARISONS:
        return 0, 1
    if op == "reduce_prod":
        exponent = terms * log2(max(1, first.magnitude))
        return (-inf, inf) if exponent > 64 else (-(2**exponent), 2**exponent)
    if op == "exp" and first.high > 64:
        return 0, inf
    rules = {
        "abs": abs,
        "neg": lambda a: -a,
        "relu": lambda a: max(a, 0),
        "exp": exp,
        "sqrt": sqrt,
        "rsqrt": lambda a: 1 / sqrt(a),
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul": lambda a, b: a * b,
        "div": lambda a, b: a / b,
        "minimum": min,
        "maximum": max,
        "reduce_sum": lambda a: a * terms,
    }
    if (rule := rules.get(op)) is None:  # the op only moves, picks or averages its data
        data = args[1:] if op == "where" else args
        return min(arg.low for arg in data), max(arg.high for arg in data)
    ends = [(a.low, a.high, 0) if a.low < 0 < a.high else (a.low, a.high) for a in args]
    corners = [rule(*corner) for corner in product(*ends)]  # type: ignore[operator]
    return min(corners), max(corners)


class Builder:
    def __init__(self, choose: Choose, domain: Domain) -> None:
        if not set(domain.dtypes) <= set(REALS):  # the others have no ranges
            domain = replace(domain, dtypes=domain.dtypes_among(REALS))
        self.choose, self.domain = choose, domain
        self.inputs: dict[str, Tensor] = {}
        self.nodes: list[Node] = []

    def case(self, outputs: Sequence[Term], machine: Machine) -> Case:
        names = tuple(dict.fromkeys(term.name for term in outputs))
        return Case(self.inputs, tuple(self.nodes), names, machine)

    def given(self, stem: str, tensor: Tensor, low: float, high: float) -> Term:
        name = f"{stem}{len(self.inputs)}" if stem in self.inputs else stem
        self.inputs[name] = tensor
        return Term(name, tensor.dtype, tensor.shape, low, high)

    def data(self, stem: str, dtype: str, layout: Layout) -> Term:
        """An input of moderate values, with enough different ones to show a misplaced element."""
        low: float
        high: float
        if dtype in FLOATS:
            low, high = self.choose.pick(((-2.0, 2.0), (0.5, 4.0)))
        else:
            least, greatest = integer_range(dtype)
            low, high = max(least, -100), min(greatest, 100)
        fill = Fill(self.choose.seed(), low, high + (dtype not in FLOATS))
        return self.given(stem, Tensor(dtype, *layout, fill), low, high)

    def constant(self, stem: str, dtype: str, value: int) -> Term:
        fill = Fill(0, value, value + (dtype not in FLOATS))
        return self.given(stem, Tensor.filled(dtype, (), fill), value, value)

    def node(self, op: str, *args: Term, **attrs: Any) -> Term:
        """Add a node. For an indexed op, the range is that of its data."""
        node = Node(op, tuple(arg.name for arg in args), f"t{len(self.nodes)}", attrs)
        return self.add(node, args)

    def add(self, node: Node, args: Sequence[Term]) -> Term:
        """The term of the node's first result."""
        op, types = node.op, {arg.name: Type(arg.dtype, arg.shape) for arg in args}
        ((dtype, shape), *more), _ = infer(node, types, self.inputs)
        names = tuple(f"{node.out}_{at}" for at in range(1, len(more) + 1))
        self.nodes.append(replace(node, more_outs=names) if more else node)
        data = [arg for arg in args if arg.name not in node.index_args] or list(args)
        terms = prod(args[0].shape[d] for d in node.attrs["axes"]) if node.family == "reduce" else 1
        low, high = _range(op, data, terms)
        keeps = op in _SELECTING or node.family in ("layout", "indexed") or dtype not in FLOATS
        if op == "cast" and args[0].dtype not in FLOATS:
            keeps = keeps or args[0].magnitude <= _EXACT_IN_ANY_FLOAT
        if dtype not in INEXACT:
            least, greatest = integer_range(dtype)
            inside = least <= low and high <= greatest and dtype != "bool"
            low, high = (min(low, int(low)), max(high, int(high))) if inside else (least, greatest)
        return Term(node.out, dtype, shape, low, high, keeps and all(arg.exact for arg in args))

    def anything(self, term: Term) -> Term:
        """An integer term of which nothing is known but its dtype."""
        least, greatest = integer_range(term.dtype)
        return term._replace(low=least, high=greatest)

    def _pick_safe(self, ops: Sequence[str], args: Sequence[Term], terms: int = 1) -> str:
        """The first op must be one that cannot overflow. Integers wrap, which is defined."""
        if args[0].dtype in FLOATS:
            ops = [ops[0]] + [
                op
                for op in ops[1:]
                if max(map(abs, _range("reduce_sum" if op == "reduce_mean" else op, args, terms)))
                <= _MOST_MAGNITUDE
            ]
        return self.choose.pick(ops)

    def unary(self, term: Term) -> Term:
        ops = ["abs", "relu"] + ["neg"] * (term.dtype != "bool")
        if term.dtype in FLOATS:
            ops += ["exp", "exp"] + ["sqrt", "rsqrt"] * 2 * (term.low > 0.01)
        return self.node(self._pick_safe(ops, [term]), term)

    def binary(self, term: Term, other: Term) -> Term:
        args = [other, term] if self.choose.chance(0.3) else [term, other]
        ops = ["maximum", "add", "add", "mul", "mul", "minimum"] + ["sub"] * (term.dtype != "bool")
        if term.dtype in FLOATS and args[1].low > 0.1:
            ops += ["div", "div"]
        return self.node(self._pick_safe(ops, args), *args)

    def compare(self, term: Term, other: Term) -> Term:
        return self.node(self.choose.pick(COMPARISONS), term, other)

    def cast(self, term: Term, among: Sequence[str] | None = None) -> Term:
        """To a dtype that holds the value, which may be its own."""

        def holds(dtype: str) -> bool:
            if dtype in FLOATS:
                return term.magnitude <= _MOST_MAGNITUDE
            least, greatest = integer_range(dtype)
            return term.exact and least <= term.low and term.high <= greatest

        allowed = [d for d in among or self.domain.dtypes if d in self.domain.dtypes and holds(d)]
        dtype = values.dtype(self.choose, self.domain, allowed) if allowed else term.dtype
        return self.node("cast", term, dtype=dtype)

    def reduce(self, term: Term, axes: Sequence[int], keepdims: bool) -> Term:
        terms = prod(term.shape[axis] for axis in axes)
        ops = ["reduce_max", *["reduce_sum"] * 4, "reduce_min", "reduce_prod"]
        ops += ["reduce_mean"] * (term.dtype in FLOATS)
        op = self._pick_safe(ops, [term], terms) if terms else "reduce_sum"
        return self.node(op, term, axes=list(axes), keepdims=keepdims)

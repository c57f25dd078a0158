"""A theorem, its broken twins, and what proving it comes to."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from types import CodeType
from typing import Any, Literal, overload

from strideproof.models.ir.case import Case

Status = Literal["proved", "refuted", "unknown"]
Parameters = Mapping[str, Any]
Body = Callable[..., object]


@dataclass(frozen=True, slots=True)
class Mutation:
    """A bug planted in the very function that the models call: `old` becomes `new` in its source.

    A theorem that still holds afterwards is not about that function.
    """

    function: Callable[..., Any]
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.function.__name__} with `{self.new}` for `{self.old}`"

    @contextmanager
    def planted(self) -> Iterator[None]:
        original = self.function.__code__
        source = textwrap.dedent(inspect.getsource(original))
        if self.old not in source:
            raise ValueError(f"{self.function.__name__} no longer contains {self.old!r}")
        tree = ast.parse(source.replace(self.old, self.new, 1))
        ast.increment_lineno(tree, original.co_firstlineno - 1)
        constants = compile(tree, original.co_filename, "exec").co_consts
        self.function.__code__ = next(
            c for c in constants if isinstance(c, CodeType) and c.co_name == original.co_name
        )
        try:
            yield
        finally:
            self.function.__code__ = original


Twin = Mutation | Parameters  # parameters override the body's, to make its statement false


@dataclass(frozen=True, slots=True)
class Theorem:
    """`body(proof, **parameters)` must hold for each of `instances`.

    `case` turns a counterexample into a case that runs, or None if it would be too large.
    `smaller` proposes other inputs for a counterexample, where shrinking cannot find them.
    `vacuous` is the reason to give if no input meets the assumptions. `inputs` names the
    values to list in an example, if not all. A `prover` does the work in place of `body`: it gets
    the timeout, and whether to keep the queries. `suspects` gives inputs to run if the proof is
    stuck, until a time on the monotonic clock.
    """

    name: str
    body: Body
    scope: str
    expected: Status | None = None
    instances: tuple[Parameters, ...] = ({},)
    twins: tuple[Twin, ...] = ()
    case: Callable[[Parameters], Case | None] | None = None
    smaller: Callable[[], Iterator[tuple[Parameters, Mapping[str, int]]]] | None = None
    vacuous: str = "no input meets the assumptions and reaches the claims"
    inputs: tuple[str, ...] = ()
    prover: "Callable[[float, bool], Outcome] | None" = None
    suspects: Callable[[float], Iterator[Mapping[str, int]]] | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    """`reason` is the claim that failed, or why nothing is known. `queries` are SMT-LIB scripts.

    `example` comes with the proof of a user's theorem or rule: an input that it covers.
    """

    name: str
    status: Status
    scope: str
    seconds: float
    expected: Status | None = None
    reason: str | None = None
    counterexample: Mapping[str, Any] | None = None
    case: Case | None = None
    queries: tuple[str, ...] = field(default=(), repr=False)
    example: Mapping[str, Any] | None = None

    @property
    def is_surprise(self) -> bool:
        """Whether it was decided against expectation, which is `proved` unless stated."""
        return self.status not in ("unknown", self.expected or "proved")


def _instances(over: Mapping[str, Sequence[Any]] | Sequence[Parameters]) -> tuple[Parameters, ...]:
    if isinstance(over, Mapping):
        return tuple(dict(zip(over, values, strict=True)) for values in product(*over.values()))
    return tuple(over)


@overload
def theorem(name: Body, /) -> Theorem: ...


@overload
def theorem(
    name: str | None = None,
    /,
    *,
    scope: str | None = None,
    expected: Status | None = None,
    over: Mapping[str, Sequence[Any]] | Sequence[Parameters] = ...,
    twins: Sequence[Twin] = (),
    case: Callable[[Parameters], Case | None] | None = None,
    smaller: Callable[[], Iterator[tuple[Parameters, Mapping[str, int]]]] | None = None,
) -> Callable[[Body], Theorem]: ...


def theorem(
    name: Any = None, /, *, scope: Any = None, over: Any = ({},), twins: Any = (), **rest: Any
) -> Any:
    """Declare a theorem, as `@theorem` or `@theorem("name", over={"rank": range(1, 9)})`.

    `over` gives the body's plain parameters: every combination of a mapping's values, or a list of
    mappings. The scope defaults to the docstring, and the name to the function's.
    """

    def declare(body: Body) -> Theorem:
        words = " ".join((scope or inspect.getdoc(body) or "").split())
        title = name if isinstance(name, str) else body.__name__
        return Theorem(title, body, words, instances=_instances(over), twins=tuple(twins), **rest)

    return declare(name) if callable(name) else declare

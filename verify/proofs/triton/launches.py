"""A launch on symbolic arguments: its tuner, its heuristics and its lowering."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import torch
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner, Heuristics, JITFunction

from strideproof.models.address.domain import Int, both
from strideproof.models.ir.outcome import Declined
from strideproof.verify.proofs.symbolic.terms import IntTerm
from strideproof.verify.proofs.triton import kinds
from strideproof.verify.proofs.triton.blocks import ANY_INDEX, NeedsDtypes, PureOps
from strideproof.verify.proofs.triton.claims import FollowedLaunch
from strideproof.verify.proofs.triton.kernel import LaunchProof
from strideproof.verify.proofs.triton.kinds import PYTHON, OpenDtype
from strideproof.verify.proofs.triton.lanes import Address, LaneValue
from strideproof.verify.proofs.triton.regions import RegionView
from strideproof.verify.proofs.triton.run import LeftOut, WrapperPath
from strideproof.verify.proofs.triton.shadows import builtins_as
from strideproof.verify.proofs.triton.stand_ins import (
    Fraction,
    WrapperInt,
    unwrapped,
    wrapped,
)
from strideproof.verify.triton import marking
from strideproof.verify.triton.ir import IrKernel
from strideproof.verify.triton.marking import Parameter
from strideproof.verify.triton.session import GRID_LIMITS

_KEEP_A_DTYPE = ("to", "cast", "zeros", "full")
_LOOKS_AT_SHAPES = re.compile(r"\.(shape|numel)\b|\b(reshape|view|ravel|cat|join|static_assert)\(")


class SeenLaunch(NamedTuple):
    """`values` has each argument that is a tensor or an integer, by its name."""

    kernel: str
    grid: tuple[Int, ...]
    values: dict[str, Any]


@dataclass
class Launches:
    """Takes the launches of one path. Unless it `proves`, it only notes them.

    `followed` leaves out those that an earlier run has had.
    """

    path: WrapperPath
    proves: bool = True
    texts: list[str] = field(default_factory=list)  # the path's, at its last launch
    seen: list[SeenLaunch] = field(default_factory=list)
    followed: list[FollowedLaunch] = field(default_factory=list)

    def next_power_of_2(self, original: Any, n: Any) -> Any:
        if type(n) is not WrapperInt:
            return original(n)
        return wrapped(self.path.power_above(n.term - 1)) if n.term > 0 else 0

    def __call__(self, kernel: Any, grid: Any, /, *args: Any, **named: Any) -> None:
        """A library's own layers round a kernel are taken to be caches."""
        while not isinstance(kernel, JITFunction):
            given = dict(zip(kernel.arg_names, args, strict=False))
            if isinstance(kernel, Autotuner):
                kernel.nargs = given
                many = len(kernel.configs) > 1
                configs = list(kernel.prune_configs(named) if many else kernel.configs)
                config = kernel.best_config = self.path.among(configs)
                named |= config.all_kwargs()
                if config.pre_hook:
                    config.pre_hook(given | named)
            elif isinstance(kernel, Heuristics):
                for name, heuristic in kernel.values.items():
                    named[name] = heuristic(given | named)
            kernel = kernel.fn
        bound = kernel.signature.bind(
            *args, **{k: v for k, v in named.items() if k in kernel.arg_names}
        )
        bound.apply_defaults()
        sizes = (*unwrapped(grid(dict(bound.arguments)) if callable(grid) else grid), 1, 1)[:3]
        values = {name: unwrapped(value) for name, value in bound.arguments.items()}
        self.texts = [*self.path.texts]
        self.seen.append(SeenLaunch(kernel.__name__, sizes, values))
        limits = zip(sizes, GRID_LIMITS, strict=True)
        self.path.assume(both(*(both(size >= 0, size <= most) for size, most in limits)))
        if not self.proves:
            for tensor in (one for one in _leaves(values) if isinstance(one, RegionView)):
                tensor.region.contents.is_changed = True
        elif not self.path.rules_out(both(*(size > 0 for size in sizes))):
            with builtins_as({}), torch._C.DisableTorchFunction():
                try:
                    self._follow(kernel, sizes, values)
                except LeftOut:
                    raise
                except Exception as error:  # ours, and the wrapper must not catch it
                    self.path.refuse(f"{kernel.__name__}: the prover raised {error!r}")

    def _follow(self, kernel: JITFunction, grid: tuple[Int, ...], values: dict[str, Any]) -> None:
        tensors = [one for one in _leaves(values) if isinstance(one, RegionView)]
        for name in sorted(_inspected(kernel)):
            for one in [values[name]] if isinstance(values.get(name), RegionView) else tensors:
                one.dtype.settled()
        for one in tensors:  # only a float stands for any data, as nothing is known of its value
            if not one.dtype.is_integer and not any("float" in n for n in one.dtype.options):
                one.dtype.settled()
        while True:
            for one in tensors:
                one.region.contents.is_read = False
            try:
                proof = self._run(kernel, grid, values, tensors)
            except NeedsDtypes:
                next(t.dtype for t in tensors if t.dtype.is_open and t.dtype.is_integer).settled()
                continue
            relied_on = any(one.is_read and not one.is_changed for one in proof.stored)
            for contents in proof.stored:
                contents.is_changed = True
            if not relied_on:
                break
        if not self.path.is_replaying:
            self.followed.append(FollowedLaunch(proof, [*self.path.assumed], [*self.path.extents]))

    def _run(
        self, kernel: Any, grid: tuple[Int, ...], values: dict[str, Any], tensors: list[RegionView]
    ) -> LaunchProof:
        ir_kernel, args = self._lowered(kernel, values, tensors)
        has_open_index = any(one.dtype.is_open and one.dtype.is_integer for one in tensors)
        loaded = {t.region: t.dtype.kinds if t.dtype.is_integer else None for t in tensors}
        proof = LaunchProof(
            self.path, ir_kernel, grid, args, PureOps(self.path, has_open_index), loaded
        )
        proof.run()
        return proof

    def _lowered(
        self, kernel: Any, values: dict[str, Any], tensors: list[RegionView]
    ) -> tuple[IrKernel, list[LaneValue]]:
        """What is symbolic stays so if the kernel compiles that way. Else each value gets a run."""
        path = self.path
        while True:
            symbolic = [
                p.name
                for p in kernel.params
                if p.is_constexpr and any(isinstance(v, IntTerm) for v in _leaves(values[p.name]))
            ]
            error: Exception | None = None
            if not (symbolic and _LOOKS_AT_SHAPES.search("".join(f.src for f in _callees(kernel)))):
                args: list[LaneValue] = []
                typed = {p.name: self._typed(p, values[p.name], args) for p in kernel.params}
                try:
                    return marking.lowered(kernel, typed), args
                except Exception as raised:
                    error = raised
            undecided = [one.dtype for one in tensors if one.dtype.is_open]
            is_block = bool(re.search("arange's|maximum tensor numel", str(error)))
            if symbolic:
                name = min(symbolic, key=lambda one: not path.has_few_values(values[one]))
                use = f"the constant {name} of {kernel.__name__}"
                values[name] = _mapped(values[name], use, path)
            elif undecided and not is_block:
                undecided[0].settled()
            elif is_block or isinstance(error, Declined | CompileTimeAssertionFailure):
                raise LeftOut(f"{kernel.__name__} does not compile ({_last_words(error)})")
            else:
                path.refuse(f"{kernel.__name__}, which does not compile ({_last_words(error)})")

    def _typed(self, param: Any, value: Any, args: list[LaneValue]) -> Any:
        """The argument as `marking.lowered` takes it. `args` gains the value of each parameter."""
        if isinstance(value, tuple):
            return tuple(self._typed(param, one, args) for one in value)
        if isinstance(value, RegionView):
            dtype = getattr(torch, _standing_for(value.dtype))
            at = Address(True, value.region, dtype.itemsize, value.offset * dtype.itemsize)
            args.append(LaneValue((at,)))
            return marking.pointer_to(dtype)
        if isinstance(value, Fraction) or (isinstance(value, float) and not param.is_constexpr):
            args.append(LaneValue(None))
            return Parameter(param.annotation_type or "fp32")
        if not isinstance(value, IntTerm) and (param.is_constexpr or not isinstance(value, int)):
            return value
        spelled = param.annotation_type or ("u1" if isinstance(value, bool) else "")
        if spelled[:1] in ("i", "u") and spelled != "u1":
            kind = f"{'u' * (spelled[0] == 'u')}int{spelled[1:]}"
            args.append(LaneValue(value, {kind: True}, kinds.inside(value, kind)))
        elif spelled:
            args.append(LaneValue(self.path.truth(value) if spelled == "u1" else None))
        elif param.is_constexpr:
            args.append(LaneValue(value, {PYTHON: True}))
        elif (value == 1) is True and not param.do_not_specialize:
            return 1
        else:
            args.append(LaneValue(value, kinds.of_argument(value, not param.do_not_specialize)))
        return Parameter(spelled or "i32")


def _standing_for(dtype: OpenDtype) -> str:
    if dtype.is_open and dtype.is_integer:
        return ANY_INDEX
    floats = [name for name in ("float32", *dtype.options) if "float" in name]
    return next((name for name in floats if name in dtype.options), dtype.options[0])


def _last_words(error: Exception | None) -> str:
    return str(error).strip().splitlines()[-1].rpartition("does not compile: ")[2][:120]


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | dict):
        for one in value.values() if isinstance(value, dict) else value:
            yield from _leaves(one)
    else:
        yield value


def _mapped(value: Any, use: str, path: WrapperPath) -> Any:
    if isinstance(value, tuple):
        return tuple(_mapped(one, use, path) for one in value)
    return path.plain(value, use) if isinstance(value, IntTerm) else value


@cache
def _callees(kernel: Any) -> tuple[Any, ...]:
    """The kernel, and the functions outside Triton's library that it may call."""
    found = [kernel]
    for function in found:
        scope = function.get_capture_scope()
        for node in ast.walk(function.parse()):
            if isinstance(node, ast.Name | ast.Attribute):
                with suppress(KeyError, AttributeError):
                    first, *rest = ast.unparse(node).split(".")
                    value = scope[first]
                    for name in rest:
                        value = getattr(value, name)
                    is_own = isinstance(value, JITFunction) and not value.module.startswith(
                        "triton."
                    )
                    found += [value] * (is_own and all(value is not one for one in found))
    return tuple(found)


@cache
def _inspected(kernel: Any) -> frozenset[str]:
    """The parameters whose dtype the kernel asks about, other than to cast. "" is any of them."""
    found = set()
    for function in _callees(kernel):
        nodes = list(ast.walk(function.parse()))
        calls = [one for one in nodes if isinstance(one, ast.Call)]
        kept = {
            id(one.value if getattr(one, "attr", "") == "element_ty" else one)  # type: ignore[attr-defined]
            for call in calls
            if getattr(call.func, "attr", "") in _KEEP_A_DTYPE
            for one in (*call.args, *(word.value for word in call.keywords))
        }
        for node in nodes:
            name = getattr(node, "attr", None) or getattr(node, "id", "")
            if re.fullmatch(r"pointer_type|pi32_t", name):
                found.add("")
            elif (
                isinstance(node, ast.Attribute)
                and name in ("dtype", "type")
                and id(node) not in kept
            ):
                found.add(_origin(node.value, nodes) if function is kernel else "")
    return frozenset(found)


def _origin(node: ast.expr, nodes: list[ast.AST]) -> str:
    """The parameter that gives a value its type, if it is plainly that or a load from it."""
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "load" and node.args:
        node = node.args[0]
        while isinstance(node, ast.BinOp):
            node = node.left
    if not isinstance(node, ast.Name):
        return ""
    values = [
        one.value
        for one in nodes
        if isinstance(one, ast.Assign)
        and node.id in re.findall(r"\w+", ast.unparse(one.targets[0]))
    ]
    if not values:
        return node.id
    loads = len(values) == 1 and isinstance(values[0], ast.Call)
    return (
        _origin(values[0], [one for one in nodes if getattr(one, "value", 0) is not values[0]])
        if loads
        else ""
    )

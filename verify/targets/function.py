"""A Python function as a target: for one op, or for a whole graph."""

import inspect
import io
import marshal
import pickle
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import msgspec
import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import to_document
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.facts import fact
from strideproof.models.ir.node import overwrites
from strideproof.models.ir.ops import DEFAULT_OPS, OPS, NamedOp
from strideproof.models.ir.outcome import Declined, Finding
from strideproof.models.ir.tensor import row_major
from strideproof.verify.huge.growth import Growth
from strideproof.verify.targets import python_watch
from strideproof.verify.targets.call_context import CALL, Call
from strideproof.verify.targets.protocol import TargetOptions
from strideproof.verify.targets.results_promised import check_fresh, must_be_fresh, updated
from strideproof.verify.targets.runner import Backend
from strideproof.verify.user_code import find

Function = Callable[..., Any]
_MOST_LISTED_ELEMS = 1 << 18


class CaseDocument(dict[str, Any]):
    """What a whole-graph function gets: `case["nodes"]` as in the file, `case.nodes` as typed."""

    def __init__(self, case: Case) -> None:
        long = {
            name: name
            for name, one in case.inputs.items()
            if isinstance(one.source, np.ndarray) and one.storage_elems > _MOST_LISTED_ELEMS
        }
        super().__init__(to_document(case, long))
        for name in long:  # as a list, a model's weights would take minutes
            del self["inputs"][name]["file"]
            self["inputs"][name]["data"] = case.inputs[name].storage()
        self.typed = case

    def __getattr__(self, name: str) -> Any:
        if name == "typed":
            raise AttributeError(name)
        return getattr(self.typed, name)


class Portable:
    """A callable that pickles by value, so that it may be a closure or live in a test module."""

    def __init__(self, function: Function | bytes) -> None:
        self._function = function

    def get(self) -> Function:
        if isinstance(self._function, bytes):
            function: Function = pickle.loads(self._function)
            return function
        return self._function

    def __reduce__(self) -> tuple[Any, ...]:
        # It stays bytes until the runner asks, since unpickling imports the user's modules.
        function = self._function
        return Portable, (function if isinstance(function, bytes) else _by_value(function),)


def _by_value(function: Function) -> bytes:
    import cloudpickle

    class KeepingFileNames(cloudpickle.Pickler):  # type: ignore[misc]
        """cloudpickle blanks them, and a finding's site needs them."""

        def reducer_override(self, value: object) -> Any:
            if isinstance(value, CodeType):
                return marshal.loads, (marshal.dumps(value),)
            return super().reducer_override(value)

    inner = function.func if isinstance(function, partial) else function
    home = sys.modules.get(getattr(inner, "__module__", None) or "")
    registered = cloudpickle.list_registry_pickle_by_value()
    copied = home is not None and not _installed(home) and home.__name__ not in registered
    if copied:
        cloudpickle.register_pickle_by_value(home)
    try:
        KeepingFileNames(buffer := io.BytesIO()).dump(function)
        return buffer.getvalue()
    except Exception as error:
        raise pickle.PicklingError(
            f"the function cannot be sent to another process ({error}); "
            "use one job, or name it as FILE.py:FUNC"
        ) from None
    finally:
        if copied:
            cloudpickle.unregister_pickle_by_value(home)


def _installed(module: ModuleType) -> bool:
    """Whether it is an installed library, and not a script, a notebook or a test file."""
    file = getattr(module, "__file__", None)
    return file is None or not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def address(function: Function) -> str:
    """`FILE.py:FUNC` where that would find the function, and otherwise a name in that style."""
    inner = function.func if isinstance(function, partial) else function
    name = getattr(inner, "__qualname__", type(inner).__qualname__)
    code = getattr(inspect.unwrap(inner), "__code__", None)
    if code is None or not code.co_filename.endswith(".py"):
        return f"{getattr(inner, '__module__', None) or 'function'}:{name}"
    path = Path(code.co_filename).absolute()
    return f"{path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}:{name}"


class OpShape(NamedTuple):
    """How a function for an op is called. The runner needs no more of the op than this."""

    name: str
    args: tuple[str, ...]
    variadic: bool
    needed: tuple[str, ...]  # attributes
    optional: tuple[str, ...]  # those that the function may lack
    fixed: tuple[str, ...]  # of those, the ones that the op's other name decides

    @classmethod
    def of(cls, named: NamedOp) -> "OpShape":
        op, fixed = named.op, tuple(named.alias.fixed)
        optional = tuple(k for k, one in op.attrs.items() if one.extension or k in fixed)
        needed = tuple(name for name in op.attrs if name not in optional)
        return cls(op.name, op.args, op.variadic, needed, optional, fixed)


class FunctionCall(msgspec.Struct, frozen=True):
    """`call` is the graph, or else one node's arguments, attributes and results."""

    call: Case | tuple[list[str | None], Mapping[str, Any], tuple[str, ...]]
    overwrites: bool
    updated: dict[str, str]
    fresh: frozenset[str]

    def grown(self, growth: Growth) -> "FunctionCall":
        assert isinstance(self.call, tuple)
        return msgspec.structs.replace(self, call=(self.call[0], growth.attrs, self.call[2]))


def describe(
    options: TargetOptions, named: NamedOp | None, case: Case
) -> tuple[Case, FunctionCall]:
    node = case.only_node
    if named is not None:
        if node is None or node.op != named.op.name:
            raise Declined(f"the case is not a single {named.op.name}")
        for name, value in named.alias.fixed.items():
            if node.attrs[name] != value:
                raise Declined(f"{options.op} has {name} {value!r}")
    rest = _overwrites(case), updated(options, case), must_be_fresh(options, case)
    if named is None or node is None:
        bare = replace(case, expect={}, finding=None) if case.expect or case.finding else case
        return case, FunctionCall(bare, *rest)
    return case, FunctionCall((node.places, node.attrs, node.outs), *rest)


@fact
def _overwrites(case: Case) -> bool:
    return any(map(overwrites, case.nodes))


def load(source: str | Portable, op: OpShape | None) -> Backend:
    function = find(source) if isinstance(source, str) else source.get()
    python_watch.include(function)
    if op is None:
        _check_graph_signature(function)
        return partial(_serve, partial(_call_graph, function))
    return partial(serve_op, function, op, refused_attributes(function, op))


def serve_op(
    function: Function,
    op: OpShape,
    refused: frozenset[str],
    program: FunctionCall,
    inputs: dict[str, Array],
) -> Mapping[str, object]:
    return _serve(partial(_call_op, function, op, refused), program, inputs)


def _serve(
    call: Callable[[FunctionCall, dict[str, Array]], Mapping[str, object]],
    program: FunctionCall,
    inputs: dict[str, Array],
) -> Mapping[str, object]:
    read = [array for name, array in inputs.items() if name not in program.updated.values()]
    CALL.set(Call(program.overwrites, tuple(read)))
    outputs = call(program, inputs)
    for name in sorted(program.fresh):
        if isinstance(result := outputs.get(name), np.ndarray) and result.size:
            shared = [k for k, one in inputs.items() if np.may_share_memory(result, one.base)]
            strides = [stride // result.itemsize for stride in result.strides]
            check_fresh(name, shared, result.shape, strides, row_major(result.shape))
    return outputs


def _call_op(
    function: Function,
    op: OpShape,
    refused: frozenset[str],
    program: FunctionCall,
    inputs: dict[str, Array],
) -> Mapping[str, object]:
    assert isinstance(program.call, tuple)
    places, attrs, outs = program.call
    if refused and (unknown := refused.intersection(attrs)):
        if unknown.difference(op.fixed):
            raise Declined(f"the function has no parameter {min(unknown.difference(op.fixed))}")
        attrs = {name: value for name, value in attrs.items() if name not in unknown}
    made = function(*[None if arg is None else inputs[arg] for arg in places], **attrs)
    if len(outs) == 1:
        return {outs[0]: made}
    owed = outs[len(program.updated) :]  # what was left in place need not be returned
    results = list(made) if isinstance(made, tuple | list) else [] if made is None else [made]
    if owed and len(results) not in (len(owed), len(outs)):
        message = f"returned {len(results)} results; return a tuple of {len(owed)}"
        hint = ", or add --in-place if it changes its operands" * (made is None)
        raise Finding("mismatch", message + hint, "return type")
    return dict(zip(reversed(owed), reversed(results), strict=False))


def _call_graph(
    function: Function, program: FunctionCall, inputs: dict[str, Array]
) -> Mapping[str, object]:
    case = program.call
    assert isinstance(case, Case)
    outputs = function(CaseDocument(case), inputs)
    if outputs is None and program.updated:
        return {}
    if not isinstance(outputs, Mapping):
        what = "None" if outputs is None else f"a {type(outputs).__name__}"
        message = f"returned {what}; return a dict with the keys {list(case.outputs)}"
        raise Finding("mismatch", message, "return type")
    return outputs


def _signature(function: Function) -> inspect.Signature | None:
    try:
        return inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # compiled functions may have none
        return None


def _takes(function: Function, count: int, keywords: list[str]) -> bool:
    signature = _signature(function)
    try:
        if signature is not None:
            signature.bind(*range(count), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def _check_graph_signature(function: Function) -> None:
    signature = _signature(function)
    first = next(iter(signature.parameters), None) if signature else None
    if not _takes(function, 2, []) or first in {OPS[op].args[0] for op in DEFAULT_OPS}:
        raise InputError(
            f"it takes {signature}, but without an op it is called as f(case, inputs); "
            "say which op it computes with --op"
        )


def refused_attributes(function: Function, op: OpShape) -> frozenset[str]:
    """The optional attributes that the function does not take. It must take all the others."""
    counts = range(len(op.args), len(op.args) + (8 if op.variadic else 1))
    tries = ((n, [*op.needed, *more]) for more in ((), op.fixed) for n in counts)
    count, needed = next((pair for pair in tries if _takes(function, *pair)), (None, []))
    if count is None:
        args = [*op.args[:-1], f"*{op.args[-1]}"] if op.variadic else op.args
        raise InputError(
            f"it takes {_signature(function)}, which does not fit {op.name}; "
            f"define it as f({', '.join([*args, *op.needed])})"
        )
    return frozenset(name for name in op.optional if not _takes(function, count, [*needed, name]))

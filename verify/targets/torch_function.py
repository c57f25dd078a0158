"""A Python function for one op, on PyTorch tensors: `torch:FILE.py:FUNC`."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.ops import NamedOp
from strideproof.models.ir.outcome import Declined, Finding
from strideproof.models.ops.aten import ATEN, AtenForm
from strideproof.strategies.traits import layout_kinds
from strideproof.verify.emit.torch_source import size_to_add
from strideproof.verify.huge.growth import Growth
from strideproof.verify.targets import crash_site, function, python_watch, torch_device
from strideproof.verify.targets.function import Function, FunctionCall, OpShape
from strideproof.verify.targets.protocol import TargetOptions
from strideproof.verify.targets.runner import Backend
from strideproof.verify.user_code import find

# It gets the call, and the operands as tensors. It returns what the call does.
Runs = Callable[[Function, list[Any]], Any]

_NO_KERNEL = re.compile(r"not implemented for '\w+'|Promotion for uint16, uint32, uint64 types")


class TensorCall(NamedTuple):
    """`wraps` has, for each index that ATen would not wrap, the size that does so."""

    call: FunctionCall
    wraps: dict[str, int]
    results: int

    def grown(self, growth: Growth) -> "TensorCall":
        return self._replace(call=self.call.grown(growth), wraps={})


def describe(options: TargetOptions, named: NamedOp, case: Case) -> tuple[Case, TensorCall]:
    case, call = function.describe(options, named, case)
    if any("reversed" in layout_kinds(tensor) for tensor in case.inputs.values()):
        raise Declined("PyTorch has no negative strides")
    (node,) = case.nodes
    return case, TensorCall(call, wraps(options, case, node), len(node.outs))


def wraps(options: TargetOptions, case: Case, node: Node) -> dict[str, int]:
    if node.family != "indexed" or options.out_of_range is not None:
        return {}
    sizes = (size_to_add(case, node, argument) for argument in case.axes(node).arguments)
    return {name: n for name, n in zip(node.args, sizes, strict=True) if isinstance(n, int)}


def aten_form(source: str, op: OpShape, spelled: str) -> AtenForm | None:
    """By the function's name, or else by the op's as it was spelled."""
    own = source.rpartition(":")[2].removesuffix(".default").rpartition(".")[2].strip("_")
    forms = (ATEN[name] for name in (own, spelled) if name in ATEN)
    return next((form for form in forms if form.op == op.name), None)


def load(source: str, op: OpShape, spelled: str, device: str, threads: int) -> Backend:
    from strideproof.verify.targets import pytorch

    eager = pytorch.load(device, threads, False)  # while it lives, a CPU fallback is declined
    loaded = TensorFunction(source, op, spelled, device)
    torch_device.untime_triton_compiles()
    return partial(loaded, partial(_plainly, eager))


def _plainly(_eager: Backend, call: Function, tensors: list[Any]) -> Any:
    return call(*tensors)


class TensorFunction:
    """Calls the function as the contract says, or as ATen's op of its name is called."""

    def __init__(self, source: str, op: OpShape, spelled: str, device: str = "cpu") -> None:
        self._op, self._device = op, device
        python_watch.include(found := find(source))
        self._function = _with_parameters(found)
        self._refused = frozenset[str]()
        self.as_aten = False
        signature = _signature(self._function)
        form = aten_form(source, op, spelled)
        names = list(signature.parameters) if signature else []
        if "dim" in names[len(op.args) :] and "axis" not in names and not op.variadic:
            self._function = partial(_with_dim, self._function)
            self._refused = frozenset(op.optional).difference(names)
            return
        if form is None or (signature is not None and "dim" not in names):
            try:
                self._refused = function.refused_attributes(inspect.unwrap(self._function), op)
                return
            except InputError:
                if form is None or not _fits(op, signature):
                    raise
        self._function, self.as_aten = partial(form.call, self._function), True
        self._refused = function.refused_attributes(partial(form.call, None), op)

    def __call__(
        self, runs: Runs, program: TensorCall, inputs: dict[str, Array]
    ) -> Mapping[str, object]:
        all_in_place = len(program.call.updated) == program.results
        call = partial(self._on_tensors, runs, all_in_place)
        wraps = program.wraps if self.as_aten else {}
        with _wrapped(inputs, wraps), torch_device.own_faults(self._device):
            return function.serve_op(call, self._op, self._refused, program.call, inputs)

    def call(self, tensors: Sequence[Any], attrs: Mapping[str, Any]) -> Any:
        """On tensors that the caller has made."""
        if lacking := self._refused.intersection(attrs).difference(self._op.fixed):
            raise NotImplementedError(f"the function has no parameter {min(lacking)}")
        return self._function(
            *tensors, **{k: v for k, v in attrs.items() if k not in self._refused}
        )

    def _on_tensors(
        self, runs: Runs, all_in_place: bool, /, *arrays: Array | None, **attrs: Any
    ) -> Any:
        given = {id(array): array for array in arrays if array is not None}
        storages = {key: torch_device.send(_base(one), self._device) for key, one in given.items()}
        views = {key: _view(given[key], storage) for key, storage in storages.items()}
        try:
            made = runs(partial(self._function, **attrs), [views.get(id(one)) for one in arrays])
        except RuntimeError as error:
            if _NO_KERNEL.search(text := crash_site.first_line(error)):
                raise Declined(text[:120]) from None
            raise
        for key, array in given.items():
            torch_device.fetch_into(_base(array), storages[key])
        if all_in_place:  # it may return anything, such as the kernel that it launched
            return None
        if isinstance(made, tuple | list):
            return [_as_array(one) for one in made]
        return made if made is None else _as_array(made)


def _with_parameters(called: Function) -> Function:
    """A module, a script or a registered op takes `*args`, and names its parameters elsewhere."""
    import torch

    if isinstance(called, torch.nn.Module):
        signature = _signature(called.forward)
    else:
        overload = getattr(called, "_opoverload", None) or getattr(called, "default", called)
        schema = getattr(overload, "_schema", None) or getattr(called, "schema", None)
        if not isinstance(schema, torch.FunctionSchema) or schema.name.startswith("aten::"):
            return called
        signature = inspect.Signature([_parameter(one) for one in schema.arguments])
    named = partial(called)
    named.__signature__ = signature  # type: ignore[attr-defined]
    return named


def _parameter(argument: Any) -> inspect.Parameter:
    kind = inspect.Parameter
    return kind(
        argument.name,
        kind.KEYWORD_ONLY if argument.kwarg_only else kind.POSITIONAL_OR_KEYWORD,
        default=argument.default_value if argument.has_default_value() else kind.empty,
    )


def _signature(called: Function) -> inspect.Signature | None:
    """None if it says nothing, as with PyTorch's own functions."""
    with suppress(TypeError, ValueError):
        signature = inspect.signature(called)
        if any(
            one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
            for one in signature.parameters.values()
        ):
            return signature
    return None


def _fits(op: OpShape, signature: inspect.Signature | None) -> bool:
    """Whether it could be ATen's: that passes each operand and the axis by position."""
    count = len(op.args) + ("axis" in op.needed)
    with suppress(TypeError):
        return signature is None or bool(signature.bind_partial(*range(count)))
    return False


def _with_dim(called: Function, *operands: Any, axis: int, **attrs: Any) -> Any:
    return called(*operands, dim=axis, **attrs)


def _base(array: Array) -> Array:
    assert isinstance(array.base, np.ndarray)
    return array.base


def _view(array: Array, storage: Any) -> Any:
    if array.size == 0:
        return storage.new_empty(array.shape)
    offset = (array.ctypes.data - _base(array).ctypes.data) // array.itemsize
    strides = [abs(stride) // array.itemsize for stride in array.strides]
    return storage.as_strided(array.shape, strides, offset)


def _as_array(value: Any) -> Array:
    import torch

    if not isinstance(value, torch.Tensor):
        message = f"returned a {type(value).__name__}; return a PyTorch tensor"
        raise Finding("mismatch", message, "return type")
    return torch_device.fetch(value)


@contextmanager
def _wrapped(inputs: Mapping[str, Array], wraps: Mapping[str, int]) -> Iterator[None]:
    """Negative indices count from the end while this lasts, in the storage that they lie in."""
    changed = []
    for name, size in wraps.items():
        storage = _base(inputs[name])
        if (places := np.flatnonzero(storage < 0)).size:
            if size > np.iinfo(storage.dtype).max:
                raise Declined(
                    "ATen takes no negative index here, and the wrapped one is too large"
                )
            storage[places] += size
            changed.append((storage, places, size))
    try:
        yield
    finally:
        for storage, places, size in changed:
            storage[places] -= size

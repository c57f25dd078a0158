"""Lowers a kernel for a proof: once for all values of its integers, and all dtypes of its indices.

The IR alone does not say which types hang on those. So Triton's front end is made to leave marks,
as calls of external functions whose names begin with `MARK`:

| mark | its operand |
| --- | --- |
| `operand:T` | enters arithmetic, where Triton promotes it. It was of type `T` |
| `python:N` | is the Python integer `N`, which takes the type of the other operand |
| `to:T` | is cast to `T` on purpose |
| `tensor` | is a tensor from here on, if it was a `constexpr`; with `maybe`, perhaps |
| `range` | is a scalar: the length of the range that is the result |
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import triton
import triton.language as tl
from triton.compiler import ASTSource, code_generator
from triton.runtime import JITFunction, jit

from strideproof.verify.triton import ir, lowering

MARK = "mark:"
OLDEST = (3, 4)
_BLOCK = 16  # stands for the length of a block that is symbolic
_COMPARISONS = ("__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__ne__", "__rlt__", "__rle__")
_LOWERED: dict[object, ir.IrKernel | Exception] = {}


class Parameter(NamedTuple):
    """An argument that the IR gets a parameter for. `type` is as a signature spells it: `*fp32`."""

    type: str


def pointer_to(dtype: Any) -> Parameter:
    return Parameter(jit.mangle_type(SimpleNamespace(dtype=dtype, data_ptr=lambda: 0)))


def lowered(kernel: JITFunction, values: Mapping[str, Any]) -> ir.IrKernel:
    """`values` has a `Parameter`, a constant or a tuple of those for each argument."""
    constants: dict[tuple[int, ...], Any] = {}

    def typed(path: tuple[int, ...], value: Any) -> Any:
        if isinstance(value, Parameter):
            return value.type
        if isinstance(value, tuple):
            return tuple(typed((*path, at), item) for at, item in enumerate(value))
        constants[path] = value
        return "constexpr"

    signature = {name: typed((at,), values[name]) for at, name in enumerate(kernel.arg_names)}
    spelled = [(path, getattr(value, "cache_key", value)) for path, value in constants.items()]
    key = kernel.fn.__code__.co_filename, kernel.cache_key, repr((signature, spelled))
    if key not in _LOWERED:
        try:
            with _leaving_marks():
                text = lowering.lower(ASTSource(kernel, signature, constants), {}, False)
            _LOWERED[key] = ir.parse(text)
        except Exception as error:
            _LOWERED[key] = error
    if isinstance(made := _LOWERED[key], Exception):
        raise made
    return made


def _is_integer(value: Any) -> bool:
    return isinstance(value, tl.tensor) and value.dtype.is_int() and not value.dtype.is_bool()


def _marked(semantic: Any, mark: str, value: Any, kind: Any = None) -> Any:
    kind, builder = kind or value.type, semantic.builder
    made = builder.create_extern_elementwise(
        "", "", MARK + mark, [value.handle], kind.to_ir(builder), True
    )
    return tl.tensor(made, kind)


def _operand(semantic: Any, value: Any) -> Any:
    is_whole = isinstance(value, tl.tensor) and value.dtype.is_int()
    return _marked(semantic, f"operand:{value.dtype.name}", value) if is_whole else value


def _promotion(original: Any, semantic: Any, lhs: Any, rhs: Any, *rest: Any, **named: Any) -> Any:
    made = original(semantic, _operand(semantic, lhs), _operand(semantic, rhs), *rest, **named)
    return tuple(
        _marked(semantic, f"python:{old}", new) if type(old) is int and _is_integer(new) else new
        for old, new in zip((lhs, rhs), made, strict=True)
    )


def _cast(original: Any, semantic: Any, value: Any, dtype: Any, *rest: Any, **named: Any) -> Any:
    caller, wanted = sys._getframe(2).f_code.co_name, dtype.scalar
    if "type_checking" in caller or "computation_type" in caller:
        return original(semantic, value, dtype, *rest, **named)
    if "load" in caller:  # the value for lanes that are masked off takes the tensor's dtype
        return original(semantic, _operand(semantic, value), dtype, *rest, **named)
    if not (value.dtype.is_int() and wanted.is_int()) or wanted.is_bool():
        return original(semantic, value, dtype, *rest, **named)
    kind = value.type.with_element_ty(wanted) if value.type.is_block() else wanted
    return _marked(semantic, f"to:{wanted.name}", value, kind)


def _bitcast(original: Any, semantic: Any, value: Any, dtype: Any) -> Any:
    made = original(semantic, value, dtype)
    both = _is_integer(value) and _is_integer(made)
    return _marked(semantic, f"to:{made.dtype.name}", value, made.type) if both else made


def _to_tensor(original: Any, semantic: Any, value: Any, *rest: Any, **named: Any) -> Any:
    if _is_integer(value) and not value.type.is_block():
        sure = sys._getframe(2).f_code.co_name in _COMPARISONS
        return _marked(semantic, "tensor" if sure else "tensor:maybe", value)
    return original(semantic, value, *rest, **named)


def _assign(original: Any, generator: Any, target: Any, value: Any) -> None:
    if _is_integer(value) and not value.type.is_block():
        value = _marked(generator.semantic, "tensor", value)
    original(generator, target, value)


def _arange(original: Any, semantic: Any, start: Any, end: Any, **named: Any) -> Any:
    if start != 0 or not _is_integer(end):
        return original(semantic, start, end, **named)
    block = semantic.splat(end, [_BLOCK])
    return _marked(semantic, "range", block, tl.block_type(tl.int32, [_BLOCK]))


def _shape(original: Any, shape: Any) -> Any:
    return original([_BLOCK if _is_integer(size) else size for size in shape])


@contextmanager
def _leaving_marks() -> Iterator[None]:
    semantic = tl.semantic.TritonSemantic

    def around(hook: Callable[..., Any], original: Any) -> Any:
        return lambda *args, **named: hook(original, *args, **named)

    with ExitStack() as stack:
        for owner, name, hook in (
            (semantic, "binary_op_type_checking_impl", _promotion),
            (semantic, "cast", _cast),
            (semantic, "bitcast", _bitcast),
            (semantic, "to_tensor", _to_tensor),
            (semantic, "arange", _arange),
            (tl.core, "_shape_check_impl", _shape),
            (code_generator.CodeGenerator, "assignTarget", _assign),
        ):
            stack.enter_context(patch.object(owner, name, around(hook, getattr(owner, name))))
        yield


@contextmanager
def launches_going_to(
    launch: Callable[..., None], next_power_of_2: Callable[[Any, Any], Any]
) -> Iterator[None]:
    """`launch(kernel, grid, *args, **keywords)` is called in place of each launch."""
    owner = triton.next_power_of_2
    owner, name = (owner, "fn") if hasattr(owner, "fn") else (triton, "next_power_of_2")
    original = getattr(owner, name)

    def launcher(kernel: Any, grid: Any) -> Any:
        return lambda *args, **named: launch(kernel, grid, *args, **named)

    def run(kernel: Any, *args: Any, grid: Any, warmup: bool = False, **named: Any) -> None:
        if not warmup:
            launch(kernel, grid, *args, **named)

    with (
        patch.object(triton.runtime.Autotuner, "run", run),
        patch.object(triton.runtime.KernelInterface, "__getitem__", launcher),
        patch.object(JITFunction, "run", run),
        patch.object(owner, name, lambda n: next_power_of_2(original, n)),
    ):
        yield

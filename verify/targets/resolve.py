"""From the text of `--target` to a running target. Frameworks load only when named."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from pickle import PicklingError
from typing import Any

from strideproof.models.ir.case import MODELS
from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.ops import NamedOp
from strideproof.verify.targets import (
    conditions,
    folder_target,
    function,
    grown_job,
    torch_function,
    triton_target,
)
from strideproof.verify.targets.abilities import EXEC_PREFIX, FRAMEWORKS, abilities, split_prefix
from strideproof.verify.targets.folder_options import PREFIX as FOLDER_PREFIX
from strideproof.verify.targets.growing import Growing
from strideproof.verify.targets.isolated import Describe, IsolatedTarget
from strideproof.verify.targets.protocol import DEFAULT_TIMEOUT_S, Target, TargetSpec
from strideproof.verify.targets.results_promised import updated
from strideproof.verify.targets.runner import Loader
from strideproof.verify.user_code import load_ops, named_op


@dataclass(frozen=True)
class CallableSpec(TargetSpec):
    """A function given as an object. `text` only names it in results."""

    function: "function.Portable" = field(kw_only=True, compare=False)


def callable_spec(
    target: Callable[..., Any], op: str | None = None, timeout_s: float = DEFAULT_TIMEOUT_S
) -> CallableSpec:
    """A spec for any callable: a lambda, a closure, a function defined inside a test."""
    return CallableSpec(
        function.address(target), op, timeout_s=timeout_s, function=function.Portable(target)
    )


def open_target(spec: TargetSpec, *, searching: bool = False) -> Target:
    """Start a target, or raise `InputError`. The caller closes it.

    A campaign passes `searching`, which halves the cost of a batch: see `IsolatedTarget`.
    """
    if abilities(spec.text).is_model:
        from strideproof.verify.targets.builtin import ModelTarget

        return ModelTarget(spec)
    if not spec.timeout_s > 0:
        raise InputError(f"the timeout is {spec.timeout_s} s; use more than 0")
    load_ops(spec.op_files)
    return conditions.AsFound(spec, partial(_isolated, searching=searching))


def _isolated(spec: TargetSpec, searching: bool) -> Target:
    load, describe = _backend(spec)
    # Compiled code logs its hints on speed past Python, and reads the level as it is imported.
    quiet = {"TORCH_CPP_LOG_LEVEL": "ERROR"} if abilities(spec.text).is_torch else {}
    is_folder = abilities(spec.text).is_folder  # its definition says what is in place
    in_place = partial(updated, replace(spec, in_place=False) if is_folder else spec)
    isolate = partial(
        IsolatedTarget,
        spec.text,
        partial(grown_job.load, load) if grows(spec) else load,
        updated=in_place,
        timeout_s=spec.timeout_s,
        searching=searching,
        passes=folder_target.PASSES * is_folder,
        environment=conditions.environment(spec) | quiet,
    )

    def start(describe: Describe, inherit: bool = False) -> Target:
        if grows(spec):
            return Growing(spec, partial(isolate, inherit=inherit), describe, in_place)
        return isolate(describe, inherit=inherit)

    if abilities(spec.text).launches and spec.op is not None:
        return triton_target.EveryConfiguration(spec, named_op(spec.op), start)
    try:
        return start(describe)
    except (InputError, PicklingError):
        if not isinstance(spec, CallableSpec):
            raise
    return start(describe, inherit=True)  # a closure over a ctypes library, say, cannot be sent


def grows(spec: TargetSpec) -> bool:
    """Whether it can run on huge tensors: a folder can, and a function for one op."""
    able = abilities(spec.text)
    is_function = not (able.is_model or able.is_framework or spec.text.startswith(EXEC_PREFIX))
    return able.is_folder or (is_function and spec.op is not None)


def _backend(spec: TargetSpec) -> tuple[Loader, Describe]:
    text, op = spec.text, None if spec.op is None else named_op(spec.op)
    shape, describe = op and function.OpShape.of(op), partial(function.describe, spec, op)
    if isinstance(spec, CallableSpec):
        return partial(function.load, spec.function, shape), describe
    if text in FRAMEWORKS:
        return _framework(spec)
    if abilities(text).is_folder:
        path = Path(text.removeprefix(FOLDER_PREFIX)).absolute()
        load = partial(folder_target.load, path, spec.chip, spec.ascend)
        return load, partial(folder_target.describe, spec.ascend)
    if abilities(text).tensors:
        return _on_tensors(spec, op)
    if text.startswith(EXEC_PREFIX):
        from strideproof.verify.targets import exec_target

        load = partial(exec_target.load, text.removeprefix(EXEC_PREFIX), spec.timeout_s)
        return load, partial(exec_target.describe, in_place=spec.in_place)
    where, _, name = text.rpartition(":")
    if where and name and not text.endswith(".py"):
        return partial(function.load, text, shape), describe
    if text.endswith((".py", ".py:")):
        raise InputError(f"target {text}: no function is named; use {text.rstrip(':')}:FUNC")
    forms = (
        *MODELS,
        *FRAMEWORKS,
        "FILE.py:FUNC",
        "MODULE:FUNC",
        "torch:FILE.py:FUNC",
        "triton:FILE.py:FUNC",
        "ascend:DIR",
        "exec:COMMAND",
    )
    raise InputError(f"unknown target {text!r}; {suggest(text, forms)}")


def _need_packages(spec: TargetSpec) -> None:
    able = abilities(spec.text)
    for module in able.packages:
        if find_spec(module) is None:
            raise InputError(
                f"target {spec.text} needs {module}; "
                f"in the checkout, run: pip install '.[{able.extra}]'"
            )


def _on_tensors(spec: TargetSpec, op: NamedOp | None) -> tuple[Loader, Describe]:
    _need_packages(spec)
    if op is None or spec.op is None:
        raise InputError(f"target {spec.text}: say which op it computes with --op")
    _, source = split_prefix(spec.text)
    found = (source, function.OpShape.of(op), spec.op)
    load = partial(torch_function.load, *found, spec.device, conditions.threads(spec))
    if abilities(spec.text).launches:
        if spec.device != "cpu":
            raise InputError(f"triton: runs on the CPU; for {spec.device}, use torch:{source}")
        load = partial(triton_target.load, *found, spec.timeout_s)
    return load, partial(torch_function.describe, spec, op)


def _framework(spec: TargetSpec) -> tuple[Loader, Describe]:
    _need_packages(spec)
    able, threads = FRAMEWORKS[spec.text], conditions.threads(spec)
    if spec.text == "onnxruntime":
        from strideproof.verify.targets import ort

        if spec.in_place:
            raise InputError("onnxruntime never works in place; drop --in-place, or this target")
        return partial(ort.load, spec.device, threads), ort.describe
    from strideproof.verify.targets import pytorch

    load = partial(pytorch.load, spec.device, threads, able.fills_per_compile > 0)
    return load, partial(pytorch.describe, spec)

"""`ascend:DIR` inside its runner: from a case's operands to a launch, and back."""

from collections.abc import Mapping
from contextlib import redirect_stderr, redirect_stdout
from copy import deepcopy
from dataclasses import replace
from functools import cache
from math import prod
from pathlib import Path
from types import CodeType
from typing import Any

import msgspec
import numpy as np

from strideproof.models.ir.dtypes import DTYPES, Array
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import Declined, Finding
from strideproof.models.ir.shapes import Type
from strideproof.models.ir.tensor import Shape
from strideproof.verify.native import arrays
from strideproof.verify.native.chips import chip_named
from strideproof.verify.native.folder import scripts
from strideproof.verify.native.folder.operator import Blank, Operator, Tensors
from strideproof.verify.native.plan import Plan
from strideproof.verify.targets.call_context import GUARD, MARKS, REMARK
from strideproof.verify.targets.folder_options import NO_RESULT, FolderOptions
from strideproof.verify.targets.folder_target import NO_SCRIPT, FolderCall
from strideproof.verify.targets.reach import KEY, Marks
from strideproof.verify.targets.runner import Backend

_NOT_ABOUT_VALUES = ("race", "sync", "misaligned")
_TRIAL_TIMEOUT_S = 0.3
_AMPLE_UB_BYTES = 1 << 19
_NAMES = {
    "np": np,
    "empty": Blank,
    "view": lambda array: array if array.flags.c_contiguous else arrays.view(array),
}


def load(path: Path, chip: str | None, options: FolderOptions) -> Backend:
    return _Server(Operator(path, chip, options), options).serve


class _Server:
    """A case runs twice: as usual, and in deterministic mode if the tiling then plans otherwise."""

    def __init__(self, operator: Operator, options: FolderOptions) -> None:
        self._operator, self._options = operator, options
        self._chip = chip_named(operator.folder.chip)
        self._last: tuple[tuple[FolderCall, Plan], Mapping[str, object], str] | None = None
        self._golden: scripts.Script | None = None
        self._template_keys = operator.host.template_keys

    def serve(self, call: FolderCall, inputs: dict[str, Array]) -> Mapping[str, object]:
        marks = Marks()
        REMARK.set("")
        try:
            return self._run(call, inputs, GUARD.get() == "start" and not call.witness, marks)
        finally:
            self._operator.host_meter.mark(marks)
            MARKS.set(msgspec.json.encode(marks))

    def _run(
        self, call: FolderCall, inputs: dict[str, Array], deterministic: bool, marks: Marks
    ) -> Mapping[str, object]:
        names = _names(call, inputs)
        texts = dict(call.binding.values)
        if not _value("when", texts.pop("when", "True"), names):
            raise Declined(f"the operator serves only {dict(call.binding.values)['when']}")
        making = texts.pop("result", None)
        given = self._given(texts, names)
        exact = [
            name for name, text in texts.items() if text.removeprefix("view").strip("()") in names
        ]
        results = list(call.results.values())
        tensors = self._operator.tensors(given, exact, None if making == NO_RESULT else results)
        if call.witness == "golden":
            made = _results(self._by_golden(tensors), making, names, results)
            return dict(zip(call.results, made, strict=False))

        cores, ub_bytes = self._sizes(call)
        mode = " in deterministic mode" * deterministic
        REMARK.set(f"{self._where(cores, ub_bytes)}{mode}")
        plan = self._operator.plan(tensors, cores, ub_bytes, deterministic)
        if deterministic and self._last and self._last[0][0] is call and self._last[0][1] == plan:
            REMARK.set(self._last[2])
            return self._last[1]
        self._last = None
        self._launch(call, tensors, plan, marks)
        made = _results(tensors.outputs, making, names, results)
        self._last = (call, plan), dict(zip(call.results, made, strict=False)), REMARK.get()
        return self._last[1]

    def _given(self, texts: Mapping[str, str], names: Mapping[str, Any]) -> dict[str, Any]:
        """What is updated in place is a copy. An output that is bound as an input is, is that."""
        definition = self._operator.definition
        given = {name: _value(name, text, names) for name, text in texts.items()}
        inputs = [port.name for port in definition.inputs if port.name in texts]
        for port in (one for one in definition.outputs if one.name in texts):
            value = given[port.name]
            if isinstance(value, np.ndarray | list):
                copy = (
                    list(map(np.array, value))
                    if isinstance(value, list)
                    else np.array(value, order="C")
                )
                twin = next((name for name in inputs if texts[name] == texts[port.name]), None)
                given |= dict.fromkeys([port.name, twin or port.name], copy)
        return given

    def _by_golden(self, tensors: Tensors) -> list[Any]:
        path = scripts.script_of(self._operator.folder.path, "golden")
        assert path is not None
        names = (one.name for one in self._operator.definition.attrs)
        attrs = dict(zip(names, tensors.attrs, strict=True))
        try:
            with redirect_stdout(None), redirect_stderr(None):
                self._golden = self._golden or scripts.load(path, "golden")
                return self._golden(deepcopy(tensors.inputs), attrs)
        except Exception as error:
            unusable = self._golden is None or isinstance(error, ImportError)
            raise Declined(NO_SCRIPT if unusable else "the golden script raises") from None

    def _sizes(self, call: FolderCall) -> tuple[int, int]:
        chip, machine = self._chip, call.machine
        if machine is None:
            return chip.cores, chip.ub_bytes
        ub_bytes = max(machine.ub_bytes, self._options.least_ub_bytes)
        return min(machine.cores, chip.cores), min(ub_bytes, chip.ub_bytes)

    def _where(self, cores: int, ub_bytes: int) -> str:
        chip = self._chip
        if (cores, ub_bytes) == (chip.cores, chip.ub_bytes):
            return f"on the real sizes of {chip.name}"
        ub = "the real UB" if ub_bytes == chip.ub_bytes else f"{ub_bytes:,} bytes of UB"
        return f"on {cores} of {chip.name}'s {chip.cores} cores, with {ub}"

    def _launch(self, call: FolderCall, tensors: Tensors, plan: Plan, marks: Marks) -> None:
        REMARK.set(f"tiling key {plan.key}, {REMARK.get()}")
        if self._template_keys is not None and plan.key not in self._template_keys:
            raise Finding("unwritten", "the entry's templates lack the key", "no such key")
        built = self._operator.kernels.get(tensors.dtypes, plan.key, call.unbuilt)
        if built.keys and plan.key not in built.keys:
            REMARK.set(f"{REMARK.get()}; the entry has no branch for this key")
        if call.witness == "kernel":
            plan = replace(plan, ub_bytes=_AMPLE_UB_BYTES, local_bytes=None)
        marks.tags.append(f"{KEY}{plan.key}")
        try:
            self._operator.launch(
                built,
                tensors,
                plan,
                collisions="any" if call.collisions else "none",
                ignore=(*self._options.ignore, *_NOT_ABOUT_VALUES * bool(call.witness)),
                timeout_s=_TRIAL_TIMEOUT_S if call.witness else None,
            )
        finally:
            built.meter.mark(marks)


def _names(call: FolderCall, inputs: Mapping[str, Array]) -> dict[str, Any]:
    operands = {
        role: [inputs[one] for one in name] if isinstance(name, list) else inputs.get(name or "")
        for role, name in call.operands.items()
    }
    whole = {role: _spread(operands[role], shape) for role, shape in call.whole.items()}
    return {**_NAMES, "whole": whole, **call.attrs, **operands}


def _spread(value: Any, shape: Shape) -> Any:
    if isinstance(value, list):
        return [_spread(one, shape) for one in value]
    if value is None:
        return None
    return np.broadcast_to(value.reshape(value.shape[max(0, value.ndim - len(shape)) :]), shape)


@cache
def _compiled(name: str, text: str) -> CodeType:
    try:
        return compile(text.strip(), f"bind.{name}", "eval")
    except SyntaxError as error:
        raise InputError(f"ascend.bind.{name}: {text!r} is no expression: {error.msg}") from None


def _value(name: str, text: str, names: Mapping[str, Any]) -> Any:
    code = _compiled(name, text)
    try:
        with np.errstate(all="ignore"):
            return eval(code, dict(names))
    except NameError as error:
        known = ", ".join(key for key in names if key not in _NAMES)
        raise InputError(f"ascend.bind.{name}: {error}; the op has {known}") from None
    except Exception as error:
        raise Declined(f"{name} = {text} raises {type(error).__name__}", gap=True) from None


def _results(
    outputs: list[Any], making: str | None, names: Mapping[str, Any], results: list[Type]
) -> list[Array]:
    """Each in the reference's shape, and integers in its width."""
    out = [np.asarray(one) if isinstance(one, np.ndarray) else one for one in outputs]
    made = tuple(out) if making is None else _value("result", making, {**names, "out": out})
    fitted = []
    for value, (dtype, shape) in zip(
        made if isinstance(made, tuple) else [made], results, strict=False
    ):
        array = np.asarray(value)
        if array.size >= prod(shape):
            array = array.reshape(-1)[: prod(shape)].reshape(shape)
        both_integers = array.dtype.kind in "iu" and DTYPES[dtype].kind in "iu"
        fitted.append(array.astype(DTYPES[dtype], copy=False) if both_integers else array)
    return fitted

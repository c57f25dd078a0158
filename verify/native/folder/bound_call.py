"""A binding's expressions on one case: the operator's operands, and the op's results."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from math import prod
from types import CodeType
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import DTYPES, Array
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.tensor import Shape, Tensor, reach
from strideproof.verify.native import arrays
from strideproof.verify.native.folder.operator import Blank, Operator, Tensors
from strideproof.verify.targets.folder_options import NO_RESULT
from strideproof.verify.targets.folder_target import FolderCall

_AN_OPERAND = re.compile(r"(?:view|single)\((\w+)(?:,.*)?\)|\(*(\w+)\)*")


def _view(array: Array, wanted: bool = True) -> Array | arrays.ViewArgument:
    return arrays.view(array) if wanted and not array.flags.c_contiguous else array


def _single(value: Any) -> Any:
    has_several = isinstance(value, np.ndarray) and value.size > 1
    is_one = has_several and reach(value.shape, value.strides) == (0, 0)
    return np.array(value[(0,) * value.ndim]) if is_one else value


def _blank(tensor: Tensor) -> Array:
    """Zeros that are never touched, but for the first if the fill is of another number."""
    array = tensor.view_of(np.zeros(tensor.storage_elems, DTYPES[tensor.dtype]))
    if isinstance(tensor.source, Fill) and tensor.source.low:
        array.flat[:1] = tensor.source.low
    return array


_HELPERS = {"np": np, "empty": Blank, "view": _view, "single": _single}


class BoundCall:
    """Raises `Declined` if the binding's `when` does not hold."""

    def __init__(self, call: FolderCall, inputs: Mapping[str, Array]) -> None:
        self._results, self._dry = call.results, call.witness == "tiling"
        if call.blanks:
            inputs = {name: _blank(one) for name, one in call.blanks.items()}
        operands = {
            role: [inputs[one] for one in name]
            if isinstance(name, list)
            else inputs.get(name or "")
            for role, name in call.operands.items()
        }
        whole = {role: _spread(operands[role], shape) for role, shape in call.whole.items()}
        self._names = {"whole": whole, **call.attrs, **operands}
        self._texts = dict(call.binding.values)
        self._making = self._texts.pop("result", None)
        if not self._value("when", when := self._texts.pop("when", "True")):
            raise Declined(f"the operator serves only {when}")

    def scalars(self, roles: Iterable[str]) -> list[str]:
        """Those of the operands that `single()` makes one value of."""
        operands = ((role, self._names.get(role)) for role in roles)
        return [role for role, one in operands if _single(one) is not one]

    def tensors(self, operator: Operator, infer: bool) -> Tensors:
        """What is updated in place is a fresh copy. An output bound like an input is that input."""
        definition, texts = operator.definition, self._texts
        given = {name: self._value(name, text) for name, text in texts.items()}
        inputs = [port.name for port in definition.inputs if port.name in texts]
        for name in (port.name for port in definition.outputs if port.name in texts):
            if isinstance(given[name], np.ndarray | list):
                twin = next(
                    (one for one in (name, *inputs) if one in inputs and texts[one] == texts[name]),
                    name,
                )
                given[name] = given[twin] = given[name] if self._dry else _copy(given[name])
        plain = ((k, _AN_OPERAND.fullmatch(text)) for k, text in texts.items())
        exact = [k for k, match in plain if match and (match[1] or match[2]) in self._names]
        shaped = self._making and any(isinstance(one, Blank) for one in given.values())
        results = None if shaped or self._making == NO_RESULT else list(self._results.values())
        return operator.tensors(given, exact, results, infer, self._dry)

    def results(self, outputs: list[Any]) -> dict[str, Array]:
        """Each in the reference's shape, and integers in its width if they fit that."""
        out = [one for some in outputs for one in (some if isinstance(some, list) else [some])]
        made = tuple(out) if self._making is None else self._value("result", self._making, out=out)
        fitted = {}
        values = made if isinstance(made, tuple) else [made]
        for value, (name, (dtype, shape)) in zip(values, self._results.items(), strict=False):
            array = np.asarray(value)
            if array.size >= prod(shape):
                array = array.reshape(-1)[: prod(shape)].reshape(shape)
            if array.dtype.kind in "iu" and DTYPES[dtype].kind in "iu":
                cast = array.astype(DTYPES[dtype], copy=False)
                array = cast if cast is array or (cast == array).all() else array
            fitted[name] = array
        return fitted

    def _value(self, name: str, text: str, **more: Any) -> Any:
        code = _compiled(name, text)
        try:
            with np.errstate(all="ignore"):
                return eval(code, {**_HELPERS, **self._names, **more})
        except NameError as error:
            known = ", ".join(key for key in self._names if key != "whole")
            raise InputError(f"ascend.bind.{name}: {error}; the op has {known}") from None
        except Exception as error:
            raise Declined(f"{name} = {text} raises {type(error).__name__}", gap=True) from None


def _copy(value: Any) -> Any:
    return list(map(_copy, value)) if isinstance(value, list) else np.array(value, order="C")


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

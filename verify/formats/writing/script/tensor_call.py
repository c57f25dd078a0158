"""The call of a `torch:` or `triton:` function in a script.

Its signature decides how it is called, and an export runs no code of the user's. So the script gets
each way that the target knows, and takes the first that fits.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from strideproof.models.ir.case import Node
from strideproof.verify.formats.writing.script.setting import ScriptSetting
from strideproof.verify.targets import torch_function
from strideproof.verify.targets.function import OpShape


@dataclass(frozen=True, repr=False)
class _Operand:
    """Stands for a tensor in an ATen form, and spells what that does to it."""

    code: str
    ndim: int

    def __repr__(self) -> str:
        return self.code

    def long(self) -> "_Operand":
        return _Operand(f"{self.code}.long()", self.ndim)

    def __getitem__(self, at: int) -> "_Operand":
        return _Operand(f"{self.code}[{at}]", self.ndim - 1)


def _way(*args: Any, **attrs: Any) -> str:
    return ascii((list(args), attrs))


def tensor_call(setting: ScriptSetting, node: Node) -> str:
    case, spec, named = setting.case, setting.export.spec, setting.export.op
    assert named is not None
    op = OpShape.of(named)
    plain = {name: _Operand(x, len(case.types[name].shape)) for name, x in setting.codes.items()}
    args = [plain.get(arg or "") for arg in node.places]
    ways = [_way(*args, **node.attrs)]
    if "axis" in node.attrs and not op.variadic:
        ways.append(_way(*args, **{"dim" if k == "axis" else k: v for k, v in node.attrs.items()}))
    last = ways[0]
    if form := torch_function.aten_form(spec.text, op, spec.op or ""):
        for name, size in torch_function.wraps(spec, case, node).items():
            if (case.inputs[name].storage() < 0).any():
                plain[name] = _Operand(f"wrapped({plain[name]}, {size})", plain[name].ndim)
        with suppress(NotImplementedError):
            last = form.call(_way, *(plain.get(arg or "") for arg in node.places), **node.attrs)
    return f"call({list(op.fixed)!a}, {', '.join([*ways, last])})"

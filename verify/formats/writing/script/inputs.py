"""The lines of a script that lay out its inputs, and lists of values as code."""

from math import isfinite
from typing import Any

from strideproof.models.ir.casewriter import elements
from strideproof.models.ir.dtypes import COMPLEX, DTYPES, FLOAT8, INEXACT, UNSIGNED
from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Tensor, reach
from strideproof.verify.emit.numpy_source import dtype_code
from strideproof.verify.formats.writing.script.setting import ScriptSetting
from strideproof.verify.targets.guards import POISON

MOST_INLINE = 256


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, dict):
        pairs = (f'"{key}": {_literal(item)}' for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    is_special = isinstance(value, float) and not isfinite(value)
    return f'float("{value}")' if is_special else repr(value)


class ScriptLists:
    """Lists as code. The `long` ones go to a file beside the script."""

    def __init__(self) -> None:
        self.long: list[list[Any]] = []

    def code(self, values: list[Any]) -> str:
        if len(values) <= MOST_INLINE:
            return _literal(values)
        if len(set(map(repr, values))) == 1:
            return f"{_literal(values[:1])} * {len(values)}"
        self.long.append(values)
        return f"lists[{len(self.long) - 1}]"


def _data(tensor: Tensor, lists: ScriptLists) -> tuple[str, str]:
    """A statement that may be needed first, and the storage: for complex numbers, their parts."""
    fill, part = tensor.source, COMPLEX.get(tensor.dtype, tensor.dtype)
    count = tensor.storage_elems * (1 + (tensor.dtype in COMPLEX))
    if isinstance(fill, Fill) and fill.unique is None and count > 32:
        kind = float if tensor.dtype in INEXACT else int
        return f"data = fill({count}, {fill.seed}, {kind(fill.low)}, {kind(fill.high)})\n", "data"
    values = elements(tensor.storage().view(DTYPES[part]))
    return "", lists.code([float(v) if isinstance(v, str) else v for v in values])


def _storage(data: str, dtype: str, on_torch: bool) -> str:
    part = COMPLEX.get(dtype, dtype)
    if on_torch:
        flat = f"torch.tensor({data}, dtype=torch.{part})"
        return flat + f".view(torch.{dtype})" * (dtype in COMPLEX)
    return f"np.array({data}, {dtype_code(part)})" + f".view(np.{dtype})" * (dtype in COMPLEX)


def input_lines(setting: ScriptSetting, name: str, lists: ScriptLists) -> str:
    tensor, code = setting.case.inputs[name], setting.codes[name]
    first, data = _data(tensor, lists)
    flat = _storage(data, tensor.dtype, setting.on_torch)
    shape, strides = [int(n) for n in tensor.shape], [int(s) for s in tensor.strides]
    backward = [d for d, s in enumerate(strides) if s < 0 and shape[d] > 1]
    if setting.on_torch and backward:
        setting.made.notes.append(f"PyTorch has no negative strides, so {name!r} is a flipped copy")
    if setting.runs_target:
        layout = f"{POISON[tensor.dtype][0]:#x}, {shape}, {strides}, {tensor.offset}, side"
        made = f"{'tensor' if setting.on_torch else 'place'}({flat}, {layout})"
    elif not setting.on_torch:
        offset = f", offset={tensor.offset}" if tensor.offset else ""
        made = f"view({flat}, {shape}, {strides}{offset})"
    else:
        offset_elems = tensor.offset + (reach(shape, strides)[0] if tensor.size else 0)
        made = f"{flat}.as_strided({shape}, {[abs(s) for s in strides]}, {offset_elems})"
        if backward and tensor.dtype in (*UNSIGNED[1:], *FLOAT8):  # which `flip` lacks
            bits = f"torch.int{8 * DTYPES[tensor.dtype].itemsize}"
            made += f".view({bits}).flip({backward}).view(torch.{tensor.dtype})"
        elif backward:
            made += f".flip({backward})"
    lines = [f"{first}{code} = {made}  # {name!a}"]
    if setting.compiled:
        dynamic = (d for d, size in enumerate(tensor.shape) if isinstance(size, Dynamic))
        lines += [f"torch._dynamo.maybe_mark_dynamic({code}, {d})" for d in dynamic]
    return "\n".join(lines)

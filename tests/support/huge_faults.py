"""Right gathers and scatters, native and in Triton, and the same with an offset of 32 bits."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from strideproof.verify.native.scaffold import write_starter

EXAMPLES = Path(__file__).parents[2] / "examples"
OFFSETS = ("right", "signed", "unsigned", "signed bytes", "unsigned bytes")


def _cpp(pointer, offset, how):
    kind = "uint32_t" if "unsigned" in how else "int32_t"
    if "bytes" in how:
        return f"(*(__gm__ DTYPE_X*)((GM_ADDR){pointer} + {kind}({offset} * sizeof(DTYPE_X))))"
    return f"{pointer}[{offset}]" if how == "right" else f"{pointer}[{kind}({offset})]"


def _triton(pointer, offset, how):
    kind = "tl.uint32" if "unsigned" in how else "tl.int32"
    size = f"({pointer}.dtype.element_ty.primitive_bitwidth // 8)" if "bytes" in how else "1"
    cut = f"(({offset}) * {size}).to({kind}).to(tl.int64) // {size}"
    return f"{pointer} + {offset if how == 'right' else cut}"


def _edit(path, *pairs):
    text = path.read_text()
    for old, new in pairs:
        assert old in text, old
        text = text.replace(old, new)
    path.write_text(text)


class Planted(NamedTuple):
    target: str
    op: str
    in_place: bool = False

    @property
    def words(self):
        return ["--target", self.target, "--op", self.op, *["--in-place"] * self.in_place]


def native_gather(folder, how, at="x"):
    write_starter(folder, "gather_elements")
    old = {"x": "x[offset]", "y": "y[i]", "index": "index[i]"}[at]
    _edit(folder / "gather.cpp", (old, _cpp(at, old[len(at) + 1 : -1], how)))
    return Planted(f"{folder}/target.py:target", "gather_elements")


def native_scatter(folder, how, copy=None, at="y"):
    """With `copy`, that Python makes y from x, and the kernel only updates it."""
    write_starter(folder, "scatter_elements")
    source = folder / "scatter.cpp"
    if at == "y":
        place = _cpp("y", "to", how)
        _edit(source, ("y[to]", place), ("(y + to,", f"(&{place},"))
    else:
        _edit(source, ("updates[from]", _cpp("updates", "from", how)))
    if copy:
        _edit(source, ("    CopyTiles(x, y, t.elements);\n", ""))
        wrapper = folder / "target.py"
        wrapper.write_text(re.sub(r"y = native.empty.*", copy, wrapper.read_text()))
        _edit(wrapper, (".launch(x, ", ".launch(None, "))
    return Planted(f"{folder}/target.py:target", "scatter_elements", copy == "y = x")


def triton_kernel(folder, how, name):
    folder.mkdir(exist_ok=True)
    path = Path(shutil.copy(EXAMPLES / "triton" / "kernels.py", folder))
    pointer, offset = {
        "embedding": ("x", "row * row_stride + at % cols * col_stride"),
        "index_add": ("out", "(at // post // k * n + place) * post + at % post"),
        "write_cache": ("cache", "slot * width + col"),
    }[name]
    _edit(path, (f"{pointer} + {offset}", _triton(pointer, offset, how)))
    paged = name == "write_cache"
    return Planted(f"triton:{path}:{name}", "paged_scatter" if paged else name, paged)

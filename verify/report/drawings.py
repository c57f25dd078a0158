"""The geometry of the page's pictures. The template turns it into SVG, escaping all text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.dynamic import spell
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.findings.saved import SavedFinding, Wrong

MOST_CELLS = 192
_MOST_NODES = 40
_MOST_MAPPED_ELEMS = 1 << 20
_ROW_CELLS = 32
_CHAR_PX, _ROW_PX, _GAP_PX, _LABEL_CHARS = 7.0, 62, 14, 64
BOX_PX = 38


@dataclass(frozen=True, slots=True)
class Box:
    x: float
    y: float
    width: float
    label: str
    detail: str
    style: str


@dataclass(frozen=True, slots=True)
class GraphDrawing:
    width: float
    height: float
    boxes: Sequence[Box]
    edges: Sequence[str]  # SVG paths


def _cut(text: str) -> str:
    return text if len(text) <= _LABEL_CHARS else text[: _LABEL_CHARS - 1] + "…"


def sizes(numbers: Sequence[int]) -> str:
    return f"[{', '.join(str(spell(number)) for number in numbers)}]"


def _label(node: Node) -> str:
    shown = {k: v for k, v in node.attrs.items() if k not in ("shape", "dtype") and v is not False}
    attrs = (f"{k}={sizes(v) if isinstance(v, tuple) else v}" for k, v in shown.items())
    return " ".join([node.op, *attrs])


def graph(case: Case) -> GraphDrawing | None:
    """Top to bottom, with each value just above its first reader."""
    if len(case.nodes) > _MOST_NODES:
        return None
    height = dict.fromkeys(case.types, 0)
    for node in reversed(case.nodes):
        for arg in node.args:
            height[arg] = max(height[arg], height[node.out] + 1)
    labels = {node.out: _label(node) for node in case.nodes}
    order = [*dict.fromkeys([*(arg for node in case.nodes for arg in node.args), *case.types])]
    top, rows = max(height.values()), []
    for level in range(top, -1, -1):
        row = []
        for name in (name for name in order if height[name] == level):
            dtype, shape = case.types[name]
            detail = _cut(f"{name}: " * (name in labels) + f"{dtype} {sizes(shape)}")
            label = _cut(labels.get(name, name))
            row.append((name, label, detail, max(len(label), len(detail)) * _CHAR_PX + 16))
        rows.append(row)
    spans = [sum(one[-1] + _GAP_PX for one in row) for row in rows]
    boxes = {}
    for at, row in enumerate(rows):
        x = (max(spans) - spans[at] + _GAP_PX) / 2
        for name, label, detail, width in row:
            style = "output" if name in case.outputs else "op" if name in labels else "input"
            boxes[name] = Box(x, at * _ROW_PX + 1, width, label, detail, style)
            x += width + _GAP_PX
    edges = [
        _edge(boxes[arg], boxes[node.out], (at + 1) / (len(node.args) + 1))
        for node in case.nodes
        for at, arg in enumerate(node.args)
    ]
    return GraphDrawing(max(spans), top * _ROW_PX + BOX_PX + 2, list(boxes.values()), edges)


def _edge(source: Box, reader: Box, across: float) -> str:
    x0, y0 = source.x + source.width / 2, source.y + BOX_PX
    x1, y1 = reader.x + reader.width * across, reader.y
    middle = (y0 + y1) / 2
    return f"M{x0:.0f},{y0}C{x0:.0f},{middle} {x1:.0f},{middle} {x1:.0f},{y1}"


@dataclass(frozen=True, slots=True)
class CellDrawing:
    """Squares in rows of `columns`, each a style and a label. `hidden` more did not fit."""

    columns: int
    cells: Sequence[tuple[str, str]]
    hidden: int
    first: int = 0


def address_map(tensor: Tensor) -> CellDrawing | None:
    """Each storage position: unused, or the row-major number of the element that lives there."""
    if not 0 < max(tensor.size, tensor.storage_elems) <= _MOST_MAPPED_ELEMS or not tensor.size:
        return None
    positions = tensor.positions().reshape(-1)
    used, first, count = np.unique(positions, return_index=True, return_counts=True)
    start = int(used[0]) if used[0] >= MOST_CELLS // 2 else 0
    cells = [("gap", "")] * min(tensor.storage_elems - start, MOST_CELLS)
    repeats = prod(n for n, step in zip(tensor.shape, tensor.strides, strict=True) if not step)
    for position, element, times in islice(
        zip(used - start, first, count, strict=True), len(cells)
    ):
        if position < len(cells):
            style = "overlap" if times > repeats else "repeat" if times > 1 else "used"
            cells[position] = (style, str(element) if element < 1000 else "")
    pitches = [abs(s) for n, s in zip(tensor.shape, tensor.strides, strict=True) if n > 1]
    columns = max((p for p in pitches if 1 < p <= _ROW_CELLS), default=min(len(cells), 16))
    return CellDrawing(columns, cells, tensor.storage_elems - len(cells), start)


def difference(wrong: Wrong) -> CellDrawing:
    """The output's elements in row-major order, from the row of the first wrong one."""
    size, last = prod(wrong.shape), wrong.shape[-1] if wrong.shape else 1
    columns = last if 1 < last <= _ROW_CELLS else max(min(size, _ROW_CELLS), 1)
    start = wrong.positions[0] // columns * columns if size > MOST_CELLS and wrong.positions else 0
    marked = set(wrong.positions)
    shown = range(start, min(size, start + MOST_CELLS))
    cells = [
        ("wrong", "\N{MULTIPLICATION SIGN}") if at in marked else ("right", "") for at in shown
    ]
    return CellDrawing(columns, cells, size - len(cells), start)


def timeline(findings: Sequence[SavedFinding], seconds: float, width: int, height: int) -> str:
    """The SVG path of the running count of findings over the search."""
    times = sorted(finding.found.seconds for finding in findings)
    end = max([seconds, *times]) or 1.0
    steps = (
        f"H{at / end * width:.1f}V{height * (1 - count / len(times)):.1f}"
        for count, at in enumerate(times, 1)
    )
    return f"M0,{height}{''.join(steps)}H{width}"

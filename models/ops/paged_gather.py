"""Rows of a 2-D cache, found through a block table, and of each row a range of columns.

Entry `i` of the index names row `block_table[i // block_size] * block_size + i % block_size`.
"""

import numpy as np

from strideproof.models.ir.form import (
    Array,
    Data,
    Index,
    Kit,
    OnnxGraph,
    Size,
    Start,
    Symbol,
    Values,
    op,
)


def _pages_named(index: Array, block_size: int, pages: int) -> Array:
    return np.isin(np.arange(pages), index // block_size)


def _spelled(
    cache: Symbol, index: Symbol, block_table: Symbol, block_size: int, col_offset: int, cols: int
) -> str:
    index, table = index.long, block_table.long
    rows = f"{table}[{index} // {block_size}] * {block_size} + {index} % {block_size}"
    return f"{cache}[{rows}, {col_offset}:{col_offset + cols}]"


def _onnx(
    graph: OnnxGraph,
    cache: Symbol,
    index: Symbol,
    block_table: Symbol,
    block_size: int,
    col_offset: int,
    cols: int,
) -> str:
    block, i = graph.constant(block_size), graph.cast(index)
    page = graph.add("Gather", graph.cast(block_table), graph.add("Div", i, block))
    rows = graph.add("Add", graph.add("Mul", page, block), graph.add("Mod", i, block))
    return graph.slice(
        graph.add("Gather", cache, rows), [0, col_offset], [index.size, col_offset + cols]
    )


@op(
    cache=Data("blocks*block_size cols", larger="blocks cols"),
    index=Index("k", into="pages*block_size"),
    block_table=Index("pages", into="blocks", used=_pages_named),
    block_size=Size("block_size", least=1),
    col_offset=Start("cols"),
    cols=Size("cols"),
    returns="k cols",
    edges=("blocks", "block_size", "cols", "cols", "k", "k", "k", "pages"),
    numpy=_spelled,
    torch=_spelled,
    torch_wraps=True,
    onnx=_onnx,
)
def paged_gather(
    ref: Kit,
    cache: Values,
    index: Array,
    block_table: Array,
    block_size: int,
    col_offset: int,
    cols: int,
) -> Values:
    page, slot = np.divmod(index, block_size)
    return cache[block_table[page] * block_size + slot, col_offset : col_offset + cols]

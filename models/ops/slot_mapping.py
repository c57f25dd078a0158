"""The cache slot of each token, from its sequence's row of the block table and its position."""

import numpy as np

from strideproof.models.ir.form import Alias, Array, Index, Kit, OnnxGraph, Size, Symbol, op


def _needed(sequences: Array, positions: Array, batch: int, width: int, block_size: int) -> Array:
    entries = sequences * width + positions // block_size
    return np.isin(np.arange(batch * width), entries).reshape(batch, width)


def _spelled(block_table: Symbol, sequences: Symbol, positions: Symbol, block_size: int) -> str:
    block = f"{block_table.long}[{sequences}, {positions.long} // {block_size}]"
    return f"{block} * {block_size} + {positions.long} % {block_size}"


def _torch(
    block_table: Symbol,
    sequences: Symbol,
    positions: Symbol,
    num_blocks: int,
    block_size: int,
    checked: bool,
) -> list[str]:
    slots = _spelled(block_table, sequences, positions, block_size)
    if not checked:
        return [slots]
    # No lookup would check a block's number.
    inside = f"(slots // {block_size} < {num_blocks}).all()"
    return [f"slots = {slots}", f"torch._assert_async({inside})", "slots"]


def _onnx(
    graph: OnnxGraph, block_table: Symbol, sequences: Symbol, positions: Symbol, block_size: int
) -> str:
    size, position = graph.constant(block_size), graph.cast(positions)
    columns = map(graph.last_axis, (graph.cast(sequences), graph.add("Div", position, size)))
    block = graph.add("GatherND", graph.cast(block_table), graph.add("Concat", *columns, axis=1))
    return graph.add("Add", graph.add("Mul", block, size), graph.add("Mod", position, size))


@op(
    block_table=Index("batch width", into="num_blocks", used=_needed),
    sequences=Index("k", into="batch"),
    positions=Index("k", into="width*block_size"),
    num_blocks=Size("num_blocks"),
    block_size=Size("block_size", least=1),
    returns=Index("k"),
    numpy=_spelled,
    torch=_torch,
    torch_wraps=True,
    onnx=_onnx,
    aliases={"compute_slot_mapping": Alias()},
)
def slot_mapping(
    ref: Kit,
    block_table: Array,
    sequences: Array,
    positions: Array,
    num_blocks: int,
    block_size: int,
) -> Array:
    page, slot = np.divmod(positions, block_size)
    slots: Array = block_table[sequences, page] * block_size + slot
    return slots

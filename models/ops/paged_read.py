"""The tokens of each sequence, read from a paged cache and laid end to end."""

import numpy as np

from strideproof.models.ir.form import (
    Alias,
    Array,
    Data,
    Index,
    Kit,
    Lengths,
    OnnxGraph,
    Symbol,
    Values,
    op,
)


def _needed(lengths: Array, width: int, block_size: int) -> Array:
    return np.arange(width) * block_size < lengths[:, None]


def _read(cache: Symbol, table: Symbol, block_size: int) -> str:
    size = max(block_size, 1)
    return f"{cache}[{table}[sequence, token // {size}], token % {size}]"


def _numpy(
    cache: Symbol, block_table: Symbol, lengths: Symbol, width: int, block_size: int
) -> list[str]:
    tokens = f"np.nonzero(np.arange({width * block_size}) < {lengths}[:, None])"
    return [f"sequence, token = {tokens}", _read(cache, block_table, block_size)]


def _torch(
    cache: Symbol, block_table: Symbol, lengths: Symbol, width: int, block_size: int
) -> list[str]:
    live = f"torch.arange({width * block_size}, device={lengths}.device) < {lengths.long}[:, None]"
    return [
        f"sequence, token = ({live}).nonzero().unbind(1)",
        _read(cache, block_table, block_size),
    ]


def _onnx(
    graph: OnnxGraph,
    cache: Symbol,
    block_table: Symbol,
    lengths: Symbol,
    width: int,
    block_size: int,
) -> str:
    every = graph.add("Range", *map(graph.constant, (0, width * block_size, 1)))
    live = graph.add("NonZero", graph.add("Less", every, graph.last_axis(graph.cast(lengths))))
    sequence, token, size = (
        graph.row(live, 0),
        graph.row(live, 1),
        graph.constant(max(block_size, 1)),
    )

    def at(tensor: Symbol | str, *columns: str) -> str:
        return graph.add(
            "GatherND", tensor, graph.add("Concat", *map(graph.last_axis, columns), axis=1)
        )

    block = at(graph.cast(block_table), sequence, graph.add("Div", token, size))
    return at(cache, block, graph.add("Mod", token, size))


@op(
    cache=Data("blocks block_size *row"),
    block_table=Index("batch width", into="blocks", used=_needed),
    lengths=Lengths("batch", most="width*block_size"),
    returns="tokens *row",
    sizes={"tokens": lambda lengths: lengths.sum()},
    edges=("blocks", "block_size", "batch", "width", "row", "row"),
    numpy=_numpy,
    torch=_torch,
    torch_wraps=True,
    onnx=_onnx,
    aliases={"gather_cache": Alias(), "gather_pa_kv_cache": Alias()},
)
def paged_read(ref: Kit, cache: Values, block_table: Array, lengths: Array) -> Values:
    sequence, token = ref.runs(lengths)
    page, slot = np.divmod(token, cache.shape[1])
    return cache[block_table[sequence, page], slot]

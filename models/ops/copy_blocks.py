"""Block `sources[i]` of a cache copied over block `targets[i]`. None is both read and written."""

from strideproof.models.ir.form import Alias, Array, Data, Index, Kit, OnnxGraph, Symbol, Values, op
from strideproof.models.ops import phrases


def _onnx(graph: OnnxGraph, cache: Symbol, sources: Symbol, targets: Symbol) -> str:
    return phrases.onnx_slices(
        graph, cache, targets, graph.add("Gather", cache, sources), 0, "none"
    )


@op(
    cache=Data("blocks *block", written=True),
    sources=Index("k", into="blocks"),
    targets=Index("k", into="blocks", unique=True, apart="sources"),
    requires="k < blocks",
    numpy=lambda cache, sources, targets: phrases.numpy_store(
        str(cache), str(targets), f"{cache}[{sources}]", "none"
    ),
    torch=lambda cache, sources, targets, in_place: (
        f"{cache}.{phrases.method('index_copy', in_place)}(0, {targets.long}, {cache}[{sources}])"
    ),
    torch_wraps=True,
    onnx=_onnx,
    aliases={"block_copy": Alias()},
)
def copy_blocks(ref: Kit, cache: Values, sources: Array, targets: Array) -> Values:
    return ref.store(cache, targets, cache[sources])

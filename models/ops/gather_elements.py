"""ONNX's GatherElements and PyTorch's gather. Off the axis, the index may be smaller than x."""

from strideproof.models.ir.form import Alias, Array, Axis, Data, Foreign, Index, Kit, Values, op
from strideproof.models.ops import phrases, tables


@op(
    x=Data("*pre n *post", larger="pre post"),
    index=Index("*pre k *post", into="n", wraps=True, along="k"),
    axis=Axis("n"),
    returns="*pre k *post",
    edges=("n", "n", "k", "k", "pre", "post", "pre post", "pre k post"),
    odds=1.5,
    numpy=lambda x, index, axis: f"{x}[{phrases.elements_key(index, axis)}]",
    torch="torch.gather({x}, {axis}, {index})",
    onnx="GatherElements",
    aliases={
        "gather": Alias(),
        "take_along_axis": Alias(),
        "take_along_dim": Alias(),
        "GatherElements": Alias(),
    },
    imports=[
        Foreign("ttk:gather_elements ttk:gather_elements_v2", renames={"axis": "dim"}),
        Foreign("atk:Gather", attrs="axis"),
        Foreign("aten:gather", "x axis index"),
        Foreign("pypto:GatherElement", when=lambda row: tables.picks(row, elementwise=True)),
    ],
)
def gather_elements(ref: Kit, x: Values, index: Array, axis: int) -> Values:
    return x[ref.elements(axis, index)]

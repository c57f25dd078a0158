"""`numpy.repeat`, with a count for each slice."""

from strideproof.models.ir.form import Alias, Array, Axis, Data, Kit, Lengths, Values, op


@op(
    x=Data("*pre n *post"),
    repeats=Lengths("n"),
    axis=Axis("n"),
    returns="*pre total *post",
    sizes={"total": lambda repeats: repeats.sum()},
    edges=("n", "n", "pre", "post"),
    numpy="np.repeat({x}, {repeats}, {axis})",
    torch="torch.repeat_interleave({x}, {repeats}, {axis})",
    aliases={"repeat": Alias()},
)
def repeat_interleave(ref: Kit, x: Values, repeats: Array, axis: int) -> Values:
    return x[ref.slices(axis % x.ndim, ref.runs(repeats)[0])]

"""The sum of each run of slices, given the runs' lengths: the gradient of `repeat_interleave`."""

from strideproof.models.ir.form import Alias, Array, Axis, Data, Kit, Lengths, Symbol, Values, op
from strideproof.models.ops import phrases


def _numpy(x: Symbol, lengths: Symbol, axis: int, result: Symbol) -> list[str]:
    zeros = f"np.zeros({result.shape}, {x}.dtype)"
    key = ":, " * (axis % x.rank) + "run"
    return [
        f"run = np.repeat(np.arange({lengths.size}), {lengths})",
        *phrases.numpy_store(zeros, key, x, "add"),
    ]


def _torch(x: Symbol, lengths: Symbol, axis: int, result: Symbol) -> str:
    run = f"torch.repeat_interleave({lengths}, output_size={x.shape[axis]})"
    return f"{x}.new_zeros({result.shape}).index_add({axis}, {run}, {x})"


@op(
    x=Data("*pre total *post"),
    lengths=Lengths("n", total="total"),
    axis=Axis("total"),
    returns="*pre n *post",
    combine="add",
    edges=("total", "n", "pre", "post"),
    numpy=_numpy,
    torch=_torch,
    aliases={"repeat_interleave_backward": Alias()},
)
def run_sum(ref: Kit, x: Values, lengths: Array, axis: int) -> Values:
    shape = list(x.shape)
    shape[axis] = len(lengths)
    key = ref.slices(axis % x.ndim, ref.runs(lengths)[0])
    return ref.store(ref.full(shape, 0, x.dtype), key, x, "add")

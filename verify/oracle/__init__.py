"""The meaning of each op in plain NumPy, and which answers are acceptable."""

from collections.abc import Sequence

import numpy as np

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.form.validity import IndexOutOfRange
from strideproof.verify.oracle import elementwise, folds, indexed
from strideproof.verify.oracle.expected import Expected, move
from strideproof.verify.oracle.promises import NO_PROMISES, Promises
from strideproof.verify.oracle.strays import MustRaise

__all__ = ["Expected", "IndexOutOfRange", "MustRaise", "evaluate", "evaluate_all"]


def _layout(node: Node, args: Sequence[Expected]) -> Expected:
    if node.op == "broadcast":
        return move(lambda x: np.broadcast_to(x, node.attrs["shape"]), *args)
    if node.op == "transpose":
        return move(lambda x: x.transpose(node.attrs["perm"]), *args)
    return move(lambda *parts: np.concatenate(parts, node.attrs["axis"]), *args)


def evaluate_all(case: Case, promises: Promises = NO_PROMISES) -> dict[str, Expected]:
    """What is acceptable for every input and every node's results."""
    known = {name: Expected(tensor.view()) for name, tensor in case.inputs.items()}
    with np.errstate(all="ignore"):
        for node in case.nodes:
            args, family = [known[arg].settled() for arg in node.args], node.family
            if family == "indexed":
                results = indexed.evaluate(case, node, args, promises)
                known.update(zip(node.outs, results, strict=True))
            elif family == "reduce":
                known[node.out] = folds.evaluate(node, args, promises.float32_sums)
            else:
                known[node.out] = (_layout if family == "layout" else elementwise.evaluate)(
                    node, args
                )
    return known


def evaluate(case: Case, promises: Promises = NO_PROMISES) -> dict[str, Expected]:
    """What is acceptable for each output.

    Raises `IndexOutOfRange`, or `Declined` where the reference has no answer.
    """
    known = evaluate_all(case, promises)
    return {name: known[name] for name in case.outputs}

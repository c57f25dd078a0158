"""Which cases meet a bug that a framework is known to have."""

from dataclasses import replace

import numpy as np

from strideproof.models.ir.dtypes import FLOATS
from strideproof.verify import oracle


def meets_a_known_bug(framework, case):
    """The triggers of docs/bugs-found.md. Any other disagreement is the oracle's, or a new bug."""
    answers = oracle.evaluate(replace(case, outputs=tuple(case.types), expect={}))
    for one in case.nodes:
        args = [answers[arg].value for arg in one.args]
        dtype = case.types[one.args[-1]].dtype
        if framework == "torch" and one.op == "index_reduce":
            met = args[1].dtype == "int32" and not one.attrs["include_self"]
        elif framework == "torch" and one.op == "embedding_bag":
            met = 0 in args[0].shape or not np.isfinite(args[0].astype(np.float64)).all()
        elif framework == "torch":
            met = one.index_args and case.types[one.index_args[0]].dtype == "int32"
            met = met and one.op in ("gather_elements", "scatter_elements") and args[0].ndim > 1
        elif one.op in ("reduce_max", "reduce_min") or one.attrs.get("reduce") in ("max", "min"):
            with np.errstate(invalid="ignore"):
                met = any(np.isnan(arg.astype(np.float64)).any() for arg in args)
        elif one.op in ("reduce_sum", "reduce_prod"):
            met = dtype == "int64"
        elif one.op == "where":
            met = dtype in FLOATS and (np.signbit(args[1]) & (args[1] == 0)).any()
        else:
            expands = one.op in ("broadcast", "index", "index_put")
            met = expands and any(0 in case.types[name].shape for name in (*one.args, one.out))
        if met:
            return True
    return False

"""The frameworks as targets, and which cases meet a bug that one is known to have."""

from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from strideproof.models.ir.dtypes import COMPLEX, FLOATS
from strideproof.verify import oracle
from strideproof.verify.targets.protocol import TargetSpec
from strideproof.verify.targets.resolve import open_target
from support.extras import need

COUNTS_UP_TO = {"bfloat16": 256, "float16": 2048}


@contextmanager
def opened_frameworks():
    for module in ("torch", "onnx"):
        need(module)
    with (
        closing(open_target(TargetSpec("torch"), searching=True)) as torch,
        closing(open_target(TargetSpec("onnxruntime"), searching=True)) as onnxruntime,
    ):
        yield {"torch": torch, "onnxruntime": onnxruntime}


def meets_a_known_bug(framework, case):
    """The triggers of docs/bugs-found.md. Any other disagreement is the oracle's, or a new bug."""
    answers = oracle.evaluate(replace(case, outputs=tuple(case.types), expect={}))
    meets = {"torch": _in_torch, "onnxruntime": _in_onnxruntime}[framework]
    return any(meets(case, one, [answers[arg].value for arg in one.args]) for one in case.nodes)


def _has_nan(*args):
    with np.errstate(invalid="ignore"):
        return any(np.isnan(arg.astype(np.float64)).any() for arg in args)


def _in_torch(case, one, args):
    x, reduce, dtype = args[0], one.attrs.get("reduce"), case.types[one.out].dtype
    if one.op == "embedding_bag":
        if one.attrs["mode"] == "max":
            return _has_nan(x)
        return x.shape[1] == 0 and len(args[2]) > 2 and dtype != "float64"
    if dtype in COMPLEX and (one.op in ("add", "sub", "segment_sum") or reduce == "add"):
        return not all(np.isfinite(arg).all() for arg in args)
    if reduce == "mean" and dtype in COUNTS_UP_TO:
        ids = args[2 if one.op == "sparse_segment_reduce" else 1].astype(np.int64)
        ids = ids % x.shape[one.attrs["axis"]] if one.op == "index_reduce" else ids
        return np.unique(ids, return_counts=True)[1].max(initial=0) >= COUNTS_UP_TO[dtype]
    if reduce == "mul" and dtype in COUNTS_UP_TO and one.op in ("index_reduce", "scatter_nd"):
        along = one.op == "index_reduce"
        slices = args[1].size // (1 if along else args[1].shape[-1])
        has_axes = x.ndim > (1 if along else args[1].shape[-1])
        return has_axes and args[2].size == slices > 1
    elements = one.op in ("gather_elements", "scatter_elements")
    return elements and args[1].dtype == "int32" and x.ndim > 1


def _in_onnxruntime(case, one, args):
    dtype = case.types[one.args[-1]].dtype
    if one.op in ("reduce_max", "reduce_min") or one.attrs.get("reduce") in ("max", "min"):
        return _has_nan(*args)
    if one.op in ("reduce_sum", "reduce_prod"):
        return dtype == "int64"
    if one.op in ("where", "masked_fill"):
        chosen = args[1 if one.op == "where" else 2]
        return dtype in FLOATS and (np.signbit(chosen) & (chosen == 0)).any()
    if one.op == "nonzero":
        return args[0].ndim == 0
    if one.op == "arange":
        return min(args) < 0 and any(one.out in later.index_args for later in case.nodes)
    expands = one.op in ("broadcast", "index", "index_put", "index_fill", "masked_scatter")
    return expands and any(0 in case.types[name].shape for name in (*one.args, one.out))

"""Raw little-endian inputs and goldens, with a manifest, for a harness in any language."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from strideproof.models.ir.casewriter import to_document
from strideproof.models.ir.dtypes import DTYPES, Array, bits
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.formats.writing.export import Export, Files
from strideproof.verify.targets.guards import POISON
from strideproof.verify.targets.results_promised import updated


def _poisoned(tensor: Tensor) -> Array:
    """The storage of a check's second run: poison wherever the view skips."""
    dtype = DTYPES[tensor.dtype]
    flat = np.frombuffer(bytearray(POISON[tensor.dtype]) * tensor.storage().nbytes, dtype)
    strides = [stride * dtype.itemsize for stride in tensor.strides]
    view = np.ndarray(tensor.shape, dtype, flat, tensor.offset * dtype.itemsize, strides)
    view[...] = tensor.view()
    return flat


def folder(export: Export) -> Files:
    """Files are named by number, since names from a case are not fit for paths."""
    case, made = export.case, Files()

    def put(name: str, values: Array) -> str:
        raw = bits(np.asarray(values))
        made.contents[export.out / name] = raw.astype(
            raw.dtype.newbyteorder("<"), copy=False
        ).tobytes()
        return name

    inputs: list[dict[str, Any]] = [
        {
            "name": name,
            "file": put(f"input{at}.bin", tensor.storage()),
            "dtype": tensor.dtype,
            "shape": tensor.shape,
            "strides": tensor.strides,
            "offset": tensor.offset,
        }
        for at, (name, tensor) in enumerate(case.inputs.items())
    ]
    for at, tensor in enumerate(case.inputs.values()):
        if 0 < tensor.size < tensor.storage_elems:
            inputs[at]["poisoned"] = put(f"input{at}.poisoned.bin", _poisoned(tensor))
    outputs, owed, written = [], export.owed(), updated(export.spec, case)
    for at, (name, expected) in enumerate(owed.items() if isinstance(owed, Mapping) else ()):
        entry: dict[str, Any] = {"name": name, "file": put(f"golden{at}.bin", expected.value)}
        entry |= {"dtype": expected.dtype, "shape": expected.value.shape}
        entry |= {"in_place": written[name]} if name in written else {}
        extras = {"low": expected.low, "high": expected.high, "skip": expected.unsure}
        if (
            expected.stores
            and np.unique(expected.stores.positions).size < expected.stores.positions.size
        ):
            positions, stored = expected.stores
            extras |= {"store_positions": positions.astype(np.int64), "store_values": stored.value}
            extras |= {"store_low": stored.low, "store_high": stored.high}
        held = {key: put(f"golden{at}.{key}.bin", v) for key, v in extras.items() if v is not None}
        if held:
            made.notes.append(
                f"{name!r} has more than one right answer; see {', '.join(held)} in the manifest"
            )
        outputs.append(entry | held)
    nodes = to_document(case, {one["name"]: one["file"] for one in inputs})["nodes"]
    for node, original in zip(nodes, case.nodes, strict=True):
        if "shape" in node:
            node["shape"] = original.attrs["shape"]  # numbers, where the case has formulas
    manifest: dict[str, Any] = {
        "format": 1,
        "title": case.title,
        "inputs": inputs,
        "nodes": nodes,
        "outputs": outputs,
    }
    manifest |= {"promises": export.promised} if export.promised else {}
    manifest |= {} if isinstance(owed, Mapping) else {"raises": str(owed)}
    made.contents = {
        export.out / "manifest.json": json.dumps(manifest, indent=2) + "\n",
        **made.contents,
    }
    return made

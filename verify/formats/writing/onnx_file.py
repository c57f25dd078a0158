"""An ONNX model that carries its inputs as default values, so that it runs with no feed."""

import json
from importlib.util import find_spec

from strideproof.models.ir.dtypes import COMPLEX, FLOAT8
from strideproof.models.ir.errors import InputError
from strideproof.verify import oracle
from strideproof.verify.formats.writing.export import Export, Files, Rerun, answers
from strideproof.verify.formats.writing.script.snippets import CHECK

MAX_MODEL_ELEMS = 1 << 27
_MOST_EXPECTED_ELEMS = 4096
_RUN = f"""
import json, os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
{CHECK}
session = onnxruntime.InferenceSession(sys.argv[1])
notes = session.get_modelmeta().custom_metadata_map
if "raises" in notes:
    try:
        session.run(None, dict())
    except Exception:
        sys.exit()
    raise AssertionError(f"mismatch: {{notes['raises']}}, and it gave a result")
wanted = json.loads(notes["expected"])
for got, (name, want) in zip(session.run(None, dict()), wanted.items()):
    assert got.size == len(want), f"mismatch: {{name}} has {{got.size}} elements, not {{len(want)}}"
    check(name, got, str(got.dtype), list(got.shape), want)
"""


def model(export: Export) -> Files:
    if find_spec("onnx") is None:
        raise InputError("--to onnx needs the onnx extra; run: pip install 'strideproof[onnx]'")
    from onnx import helper, numpy_helper

    from strideproof.verify.emit import onnx_model

    case, made = export.case, Files()
    if sum(tensor.size for tensor in case.inputs.values()) > MAX_MODEL_ELEMS:
        raise InputError("the inputs are too large for one ONNX file; minimize, or use --to bin")
    proto = onnx_model.build(case)
    graph = proto.graph
    # Give the edges the case's own names, and keep all others out of their way.
    outputs = [f"{name} (output)" if name in case.inputs else name for name in case.outputs]
    edges = zip([*graph.input, *graph.output], [*case.inputs, *outputs], strict=True)
    names = {value.name: name or value.name for value, name in edges}
    prefix = "/" * (1 + max(len(name) - len(name.lstrip("/")) for name in names.values()))
    for value in [*graph.input, *graph.output, *graph.initializer]:
        value.name = names.get(value.name, prefix + value.name)
    for node in graph.node:
        for ends in (node.input, node.output):
            ends[:] = [name and names.get(name, prefix + name) for name in ends]
    for value, tensor in zip(graph.input, case.inputs.values(), strict=True):
        graph.initializer.append(
            numpy_helper.from_array(onnx_model.feed(tensor.view()), value.name)
        )
    proto.doc_string = case.title or ""
    owed, dtypes = export.owed(), {one.dtype for one in case.types.values()}
    runs = export.target == "onnxruntime" and export.spec.device == "cpu"
    rerun = Rerun(_RUN, "onnxruntime") if runs and dtypes.isdisjoint(COMPLEX) else None
    if isinstance(owed, oracle.MustRaise):
        helper.set_model_props(proto, {"raises": str(owed)})
        made.rerun = rerun
    elif sum(one.value.size for one in owed.values()) <= _MOST_EXPECTED_ELEMS:
        wanted = {name: answers(one) for name, one in owed.items()}
        helper.set_model_props(proto, {"expected": json.dumps(wanted)})
        made.rerun = rerun
    else:
        made.notes.append(
            "the expected outputs are too long for the model's metadata; --to bin has them"
        )
    if views := [name for name, tensor in case.inputs.items() if not tensor.is_row_major]:
        made.notes.append(
            f"ONNX has no strides, so these are packed: {', '.join(map(repr, views))}"
        )
    edge = {case.types[name].dtype for name in (*case.inputs, *case.outputs)}
    for dtype in sorted(edge & {"bfloat16", *FLOAT8}):
        made.notes.append(f"{dtype} enters and leaves the model as float32, exactly")
    if export.spec.in_place or export.spec.fresh_result:
        made.notes.append("ONNX does not say where a result lies, so only its values are held")
    made.contents[export.out] = proto.SerializeToString()
    return made

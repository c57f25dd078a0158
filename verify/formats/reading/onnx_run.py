"""One run of an ONNX model on onnxruntime, for the shapes and indices that only values decide."""

from collections.abc import Iterator, Mapping
from functools import partial
from importlib.util import find_spec
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from onnx import external_data_helper, helper

from strideproof.models.ir.dtypes import DTYPES, INEXACT, INTEGERS, Array
from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.shapes import Type
from strideproof.verify.formats.reading.onnx_types import Facts
from strideproof.verify.process import child

_MOST_RUN_S = 300.0
_TOKENS = 16  # made-up ids stay below this, which nearly every vocabulary allows
_DTYPES = {"float": "float32", "double": "float64", "float8e4m3fn": "float8_e4m3fn"}

Observed = tuple[dict[str, Type], dict[str, Array]]


def observe(model: Any, facts: Facts, given: Mapping[str, Array], wanted: set[str]) -> None:
    """Add the wanted values to the facts. A run that fails is an error only on given inputs."""
    names = [one.name for one in model.graph.input]
    for name in given.keys() - names:
        raise InputError(f"--inputs: the model has no input {name!r}; {suggest(name, names)}")
    answer: Observed | str | child.Died = "onnxruntime is not installed"
    if find_spec("onnxruntime"):
        running = child.Child.fork(partial(_serve, model, facts, given, wanted), foreign=True)
        try:
            answer = running.receive() if child.ready([running], _MOST_RUN_S) else "it timed out"
        finally:
            child.stop([running], grace_s=0)
    if isinstance(answer, child.Died):
        answer = f"onnxruntime ended with {child.ending(answer.status)}"
    if not isinstance(answer, str):
        facts.types.update(answer[0])
        facts.seen.update(answer[1])
    elif given:
        raise InputError(f"does not run on --inputs: {answer}")
    else:
        facts.no_run = f", and the model does not run on made-up inputs ({answer}); give --inputs"


def _serve(
    model: Any, facts: Facts, given: Mapping[str, Array], wanted: set[str], line: Connection
) -> None:
    try:
        line.send(_run(model, facts, given, wanted))
    except Exception as error:
        line.send(" ".join(str(error).rpartition(" : ")[2].split())[:200] or type(error).__name__)


def _run(model: Any, facts: Facts, given: Mapping[str, Array], wanted: set[str]) -> Observed:
    import onnxruntime

    graph = model.graph
    _without_other_files(model)
    made = {name for node in graph.node for name in node.output}
    asked = sorted(wanted & made)
    del graph.output[:]
    graph.output.extend(map(helper.make_empty_tensor_value_info, asked or sorted(made)[:1]))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    onnxruntime.set_default_logger_severity(4)
    onnxruntime.set_seed(0)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    failures = []
    for feeds in _feeds([one.name for one in session.get_inputs()], facts, given):
        try:
            sent = {k: onnxruntime.OrtValue.ortvalue_from_numpy(v) for k, v in feeds.items()}
            got = session.run_with_ort_values(asked, sent)
        except Exception as error:
            failures.append(error)
            continue
        types, seen = {}, {}
        for name, value in (*zip(asked, got, strict=False), *sent.items()):
            if value.has_value() and value.is_tensor():
                kind = value.data_type().removeprefix("tensor(").removesuffix(")")
                types[name] = Type(_DTYPES.get(kind, kind), tuple(value.shape()))
                if kind in (*INTEGERS, "bool"):
                    seen[name] = np.array(value.numpy())
        return types, seen
    raise failures[0]


def _without_other_files(model: Any) -> None:
    """A model must not make us read other files, so weights that are kept there become inputs."""
    graph = model.graph
    for tensor in list(filter(external_data_helper.uses_external_data, graph.initializer)):
        if all(one.name != tensor.name for one in graph.input):
            declared = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            graph.input.append(declared)
        graph.initializer.remove(tensor)
    if _names_a_file(model):
        raise ValueError("it keeps constants in another file")


def _names_a_file(message: Any) -> bool:
    if message.DESCRIPTOR.name == "TensorProto":
        return bool(external_data_helper.uses_external_data(message))
    parts = (value for field, value in message.ListFields() if field.message_type)
    members = ([part] if hasattr(part, "ListFields") else part for part in parts)
    return any(_names_a_file(one) for some in members for one in some)


def _feeds(
    names: list[str], facts: Facts, given: Mapping[str, Array]
) -> Iterator[dict[str, Array]]:
    """The given inputs and made-up others, whose integers are ever safer."""
    for name in set(names) - facts.types.keys():
        raise ValueError(f"its input {name!r} has no shape")
    shapes = [facts.types[name].shape for name in names]
    tokens = next((shape[1] for shape in shapes if len(shape) > 1), 1)
    for low, high in ((0, _TOKENS), (0, 2), (1, 2), (0, 1)):
        random, feeds = np.random.default_rng(0), dict(given)
        for name in names:
            dtype, shape = facts.types[name]
            if name in given:
                values = given[name]
            elif dtype in INEXACT:
                values = np.asarray(random.uniform(0.5, 1, shape))
            elif high == _TOKENS and ("len" in name.lower() or "mask" in name.lower()):
                values = np.full(shape, tokens if "len" in name.lower() else 1)
            else:
                values = np.asarray(random.integers(low, high, shape))
            feeds[name] = np.array(values, DTYPES[dtype], order="C")
        yield feeds

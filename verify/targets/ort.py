"""ONNX Runtime as a target. Only a runner imports it."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from strideproof.models.ir.case import Case, Node, computes
from strideproof.models.ir.dtypes import DTYPES, INTEGERS, Array
from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.shapes import Type
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.targets import crash_site
from strideproof.verify.targets.call_context import off_the_clock
from strideproof.verify.targets.runner import Backend

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "npu": "CANNExecutionProvider",
}
# How it says that it has no kernel for an op and a dtype.
_NO_KERNEL = re.compile(
    r"Could not find an implementation for \w+|CPU execution provider: [^\n]*not supported[^\n]*"
)
_ON_THE_CPU = "fallback to CPU EP has been explicitly disabled"


class Program(NamedTuple):
    inputs: tuple[str, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]
    types: Mapping[str, Type]


def describe(case: Case) -> tuple[Case, Program]:
    return case, Program(tuple(case.inputs), case.nodes, case.outputs, case.types)


def load(device: str, threads: int) -> Backend:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or its wheels report every session over the network
    import onnxruntime

    kind, _, number = device.partition(":")
    if kind not in PROVIDERS:
        raise InputError(f"unknown device {device!r}; {suggest(kind, PROVIDERS)}")
    if PROVIDERS[kind] not in onnxruntime.get_available_providers():
        raise InputError(
            f"this build has no {PROVIDERS[kind]}; install one that has, or use --device cpu"
        )
    onnxruntime.set_default_logger_severity(4)  # errors arrive as exceptions
    options = {"device_id": number} if number and kind != "cpu" else {}
    return _Sessions(PROVIDERS[kind], options, threads)


def _may_overflow(node: Node, types: Mapping[str, Type]) -> bool:
    return node.op in ("reduce_sum", "reduce_prod") and types[node.out].dtype in INTEGERS


def _overflows(node: Node, operand: Array) -> bool:
    """Whether some order of the terms leaves the dtype. We wrap there; ONNX Runtime saturates."""
    terms, axes = operand.astype(np.float64), tuple(node.attrs["axes"])
    if node.op == "reduce_sum":
        reach = np.maximum(terms.clip(min=0).sum(axes), -terms.clip(max=0).sum(axes))
    else:
        with np.errstate(over="ignore"):
            reach = np.abs(terms).clip(min=1).prod(axes)
    return bool((reach > np.iinfo(operand.dtype).max * (1 - 2.0**-40)).any())


class _Sessions:
    """Keeps the last session, since the fills of one graph arrive together."""

    def __init__(self, provider: str, options: dict[str, str], threads: int) -> None:
        from strideproof.verify.emit import onnx_model

        self._provider, self._options, self._threads = provider, options, threads
        self._last: tuple[Program, Any] | None = None
        self._refusals: dict[tuple[str, str | None], str | None] = {}
        # A provider that does not start must be an error, and not a decline of every case.
        trivial = Case.single("abs", {"x": Tensor.dense(np.zeros(1, np.float32))}, {})
        session = self._open(onnx_model.build(trivial), cpu_allowed=True)
        if provider not in session.get_providers():
            raise InputError(f"{provider} did not start; check its driver and libraries")

    def __call__(self, program: Program, inputs: dict[str, Array]) -> dict[str, Array]:
        for node in program.nodes:
            scatters = node.family == "indexed" and computes(node)
            if scatters and (reason := self._refusal(node, program.types[node.out].dtype)):
                raise Declined(reason)
        return self._run(program, inputs)

    def _refusal(self, node: Node, dtype: str) -> str | None:
        """Ask with one element whether a scatter can combine this dtype.

        With many elements the refusal is thrown inside a parallel loop, and a pool thread may then
        crash during some later, innocent case.
        """
        key = (dtype, node.attrs.get("reduce"))
        if key not in self._refusals:
            x, index = (Tensor.dense(np.zeros(1, DTYPES[name])) for name in (dtype, "int64"))
            if node.op == "scatter_elements":
                probe = Case.single(node.op, {"x": x, "i": index, "u": x}, {"reduce": key[1]})
            else:
                probe = Case.single("segment_sum", {"x": x, "i": index}, {"num_segments": 1})
            try:
                self._run(describe(probe)[1], {k: t.view() for k, t in probe.inputs.items()})
                self._refusals[key] = None
            except Declined as declined:
                self._refusals[key] = declined.reason
        return self._refusals[key]

    def _run(self, program: Program, inputs: dict[str, Array]) -> dict[str, Array]:
        from strideproof.verify.emit import onnx_model

        watched = [node for node in program.nodes if _may_overflow(node, program.types)]
        try:
            if self._last is None or self._last[0] != program:
                shown = (*program.outputs, *(node.args[0] for node in watched))
                model = onnx_model.build_graph(*program._replace(outputs=shown))
                self._last = program, self._open(model, self._provider == PROVIDERS["cpu"])
            feeds = {f"x{at}": onnx_model.feed(array) for at, array in enumerate(inputs.values())}
            results = self._last[1].run(None, feeds)
        except Exception as error:
            if not type(error).__module__.startswith("onnxruntime"):
                raise
            if _ON_THE_CPU in str(error):
                reason = f"{self._provider} lacks a kernel, and would fall back to the CPU"
                raise Declined(reason) from None
            if refusal := _NO_KERNEL.search(str(error)):
                raise Declined(refusal[0][:120]) from None
            raise crash_site.raised_by_library(error) from None
        if any(map(_overflows, watched, results[len(program.outputs) :])):
            raise Declined("an integer reduction overflows, which ONNX leaves unspecified")
        return {
            name: value.astype(DTYPES["bfloat16"])
            if program.types[name].dtype == "bfloat16"
            else value
            for name, value in zip(program.outputs, results, strict=False)
        }

    def _open(self, model: Any, cpu_allowed: bool) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.intra_op_num_threads = self._threads
        if not cpu_allowed:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        with off_the_clock():
            session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, [self._provider], [self._options]
            )
        session.disable_fallback()
        return session

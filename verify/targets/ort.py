"""ONNX Runtime as a target. Only a runner imports the runtime itself."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from strideproof.models.ir.case import Case, Node, computes
from strideproof.models.ir.dtypes import COMPLEX, DTYPES, FLOAT8, INTEGERS, Array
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


class OnnxProgram(NamedTuple):
    """`watched` are the nodes whose operands follow the outputs. `scatters` are those that combine,
    as the ONNX op, the dtype and the reduction."""

    model: bytes
    outputs: tuple[tuple[str, str], ...]  # with their dtypes
    watched: tuple[Node, ...]
    scatters: tuple[tuple[str, str, str], ...]


_LAST: list[tuple[object, OnnxProgram]] = []  # the fills of one graph arrive together


def describe(case: Case) -> tuple[Case, OnnxProgram]:
    from strideproof.verify.emit import onnx_model

    key = (tuple(case.inputs), case.nodes, case.outputs, case.types, case.symbols)
    if not _LAST or _LAST[0][0] != key:
        if any(dtype in COMPLEX for dtype, _ in case.types.values()):
            raise Declined("ONNX Runtime has no complex tensors")
        watched = tuple(node for node in case.nodes if _may_overflow(node, case.types))
        model = onnx_model.build(case, [node.args[0] for node in watched])
        dtypes = {
            case.types[n.out].dtype for n in case.nodes if n.family == "indexed" and computes(n)
        }
        scatters = {
            (node.op_type, dtype, one.s.decode())
            for node in model.graph.node
            for one in node.attribute
            if one.name == "reduction" and one.s != b"none"
            for dtype in dtypes
        }
        outputs = tuple((name, case.types[name].dtype) for name in case.outputs)
        _LAST[:] = [
            (key, OnnxProgram(model.SerializeToString(), outputs, watched, tuple(sorted(scatters))))
        ]
    return case, _LAST[0][1]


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
        self._last: tuple[bytes, Any] | None = None
        self._refusals: dict[tuple[str, str, str], str | None] = {}
        # A provider that does not start must be an error, and not a decline of every case.
        trivial = Case.single("abs", {"x": Tensor.dense(np.zeros(1, np.float32))}, {})
        session = self._open(onnx_model.build(trivial).SerializeToString(), cpu_allowed=True)
        if provider not in session.get_providers():
            raise InputError(f"{provider} did not start; check its driver and libraries")

    def __call__(self, program: OnnxProgram, inputs: dict[str, Array]) -> dict[str, Array]:
        for scatter in program.scatters:
            if reason := self._refusal(scatter):
                raise Declined(reason)
        results = self._run(program.model, inputs)
        if any(map(_overflows, program.watched, results[len(program.outputs) :])):
            raise Declined("an integer reduction overflows, which ONNX leaves unspecified")
        return {
            name: value.astype(DTYPES[dtype]) if dtype in ("bfloat16", *FLOAT8) else value
            for (name, dtype), value in zip(program.outputs, results, strict=False)
        }

    def _refusal(self, scatter: tuple[str, str, str]) -> str | None:
        """Ask with one element whether a scatter can combine this dtype.

        With many elements the refusal is thrown inside a parallel loop, and a pool thread may then
        crash during some later, innocent case.
        """
        from strideproof.verify.emit import onnx_model

        if scatter not in self._refusals:
            try:
                self._run(onnx_model.one_scatter(*scatter).SerializeToString(), {})
                self._refusals[scatter] = None
            except Declined as declined:
                self._refusals[scatter] = declined.reason
        return self._refusals[scatter]

    def _run(self, model: bytes, inputs: dict[str, Array]) -> list[Array]:
        from strideproof.verify.emit import onnx_model

        try:
            if self._last is None or self._last[0] != model:
                self._last = model, self._open(model, self._provider == PROVIDERS["cpu"])
            feeds = {f"x{at}": onnx_model.feed(array) for at, array in enumerate(inputs.values())}
            return list(self._last[1].run(None, feeds))
        except Exception as error:
            if not type(error).__module__.startswith("onnxruntime"):
                raise
            if _ON_THE_CPU in str(error):
                reason = f"{self._provider} lacks a kernel, and would fall back to the CPU"
                raise Declined(reason) from None
            if refusal := _NO_KERNEL.search(str(error)):
                raise Declined(refusal[0][:120]) from None
            raise crash_site.raised_by_library(error) from None

    def _open(self, model: bytes, cpu_allowed: bool) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.intra_op_num_threads = self._threads
        if not cpu_allowed:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        with off_the_clock():
            session = onnxruntime.InferenceSession(
                model, options, [self._provider], [self._options]
            )
        session.disable_fallback()
        return session

"""PyTorch as a target, eager or through Inductor. Only a runner imports it."""

import importlib
import logging
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import Declined, Finding
from strideproof.strategies.traits import layout_kinds
from strideproof.verify.emit import torch_source
from strideproof.verify.emit.torch_arrays import from_torch
from strideproof.verify.targets import crash_site, torch_device
from strideproof.verify.targets.call_context import off_the_clock
from strideproof.verify.targets.protocol import TargetOptions
from strideproof.verify.targets.results_promised import check_fresh, must_be_fresh, updated
from strideproof.verify.targets.runner import Backend

KEPT_COMPILES = 64
PLUGINS = {"npu": "torch_npu"}  # devices that exist once a package is imported
# For sizes that hang on values.
DYNAMO_FLAGS = ("capture_dynamic_output_shape_ops", "capture_scalar_outputs")
# Most of PyTorch says this with NotImplementedError, and the rest with RuntimeError.
_NO_KERNEL = re.compile(r"not implemented for '\w+'|Promotion for uint16, uint32, uint64 types")


class TorchProgram(NamedTuple):
    source: str
    outputs: tuple[str, ...]
    dynamic_axes: tuple[tuple[int, ...], ...]  # per input
    fresh: frozenset[str] = frozenset()  # the outputs that must be tensors of their own


def describe(options: TargetOptions, case: Case) -> tuple[Case, TorchProgram]:
    wraps = options.out_of_range is None  # else a negative index is PyTorch's to deal with
    case = torch_source.wrap_indices(case) if wraps else case
    for name in updated(options, case).values():
        if "reversed" in layout_kinds(case.inputs[name]):
            raise Declined("PyTorch has no negative strides to update through")
    dynamic = tuple(
        tuple(d for d, size in enumerate(tensor.shape) if isinstance(size, Dynamic))
        for tensor in case.inputs.values()
    )
    source = torch_source.source(case, options.in_place, wraps)
    return case, TorchProgram(source, case.outputs, dynamic, must_be_fresh(options, case))


def load(device: str, threads: int, compiled: bool) -> Backend:
    import torch

    warnings.simplefilter("ignore")
    logging.disable()  # what fails arrives as an exception
    try:
        if plugin := PLUGINS.get(device.partition(":")[0]):
            importlib.import_module(plugin)
        torch_device.wait_for(device)
    except Exception as error:
        raise InputError(
            f"device {device!r} is not usable ({crash_site.first_line(error)[:150]}); "
            "install its build of PyTorch, or use --device cpu"
        ) from None
    torch.set_grad_enabled(False)
    torch.set_num_threads(threads)
    return _Torch(device, _Inductor() if compiled else _eager)


class _Torch:
    def __init__(self, device: str, run: Callable[[TorchProgram, list[Any]], Any]) -> None:
        import torch

        self._device, self._run = device, run
        self._overrides = torch.library.Library("aten", "IMPL")  # they last as long as this does
        if (kind := torch.device(device).type) != "cpu":
            key = torch._C._dispatch_key_for_device(kind)
            self._overrides.impl("_to_cpu", partial(_decline_fallback, kind), key)

    def __call__(self, program: TorchProgram, inputs: dict[str, Array]) -> dict[str, Array]:
        with torch_device.own_faults(self._device):
            return self._outputs(program, inputs)

    def _outputs(self, program: TorchProgram, inputs: dict[str, Array]) -> dict[str, Array]:
        hosts = [_storage(array) for array in inputs.values()]
        storages = [torch_device.send(host, self._device) for host in hosts]
        views = [_view(a, s) for a, s in zip(inputs.values(), storages, strict=True)]
        results = self._run(program, views)
        for host, storage in zip(hosts, storages, strict=True):
            torch_device.fetch_into(host, storage)
        if program.fresh:
            _check_fresh(
                program, dict(zip(inputs, views, strict=True)), results, self._run is not _eager
            )
        return dict(zip(program.outputs, map(from_torch, results), strict=True))


def _check_fresh(
    program: TorchProgram, views: dict[str, Any], results: Any, compiled: bool
) -> None:
    """Eager PyTorch says which strides are right, so it answers only for sharing no memory."""
    eager = results
    with suppress(Finding):  # what eager raises must not pass for the compiled code's answer
        eager = _eager(program, list(views.values())) if compiled else results
    for name, got, right in zip(program.outputs, results, eager, strict=True):
        if name in program.fresh and got.numel():
            home = got.untyped_storage().data_ptr()
            shared = [k for k, view in views.items() if view.untyped_storage().data_ptr() == home]
            check_fresh(name, shared, got.shape, got.stride(), right.stride())


def _decline_fallback(device: str, _tensors: list[Any]) -> NoReturn:
    """PyTorch's fallback for an op that a device lacks fetches the operands with `_to_cpu`.

    Its warning would not do: torch_npu gives it once for each op, and not through Python.
    """
    raise Declined(f"PyTorch has no {device} kernel for this, and would fall back to the CPU")


def _storage(array: Array) -> Array:
    """The guarded storage of an input."""
    assert isinstance(array.base, np.ndarray)
    return array.base


def _view(array: Array, storage: Any) -> Any:
    """PyTorch has no negative strides, so such axes are viewed forwards and flipped."""
    import torch

    assert isinstance(array.base, np.ndarray)
    if array.size == 0:
        return storage.new_empty(array.shape)
    strides = [stride // array.itemsize for stride in array.strides]
    backwards = [d for d, stride in enumerate(strides) if stride < 0 and array.shape[d] > 1]
    offset = (array.ctypes.data - array.base.ctypes.data) // array.itemsize
    offset += sum((array.shape[d] - 1) * strides[d] for d in backwards)
    view = storage.as_strided(array.shape, [abs(stride) for stride in strides], offset)
    if not backwards:
        return view
    if view.is_complex() or view.dtype == torch.bool:
        return view.flip(backwards)
    # As signed integers, since `flip` lacks the wider unsigned ones and fp8.
    return view.view(getattr(torch, f"int{8 * array.itemsize}")).flip(backwards).view(view.dtype)


def _define(source: str) -> Callable[..., Any]:
    import torch

    scope = {"torch": torch}
    exec(compile(source, "<case>", "exec"), scope)  # our own text: a case adds only numbers to it
    function: Callable[..., Any] = scope[torch_source.FUNCTION]
    return function


_defined = lru_cache(maxsize=256)(_define)


def _unless_unsupported(function: Callable[..., Any], *args: Any) -> Any:
    try:
        return function(*args)
    except Declined:
        raise
    except Exception as error:
        text = crash_site.first_line(error)
        if isinstance(error, NotImplementedError) or _NO_KERNEL.search(text):
            raise Declined(text[:120]) from None
        raise crash_site.raised_by_library(error) from None


def _eager(program: TorchProgram, views: list[Any]) -> Any:
    return _unless_unsupported(_defined(program.source), *views)


class _Inductor:
    """Compiles once for each graph and set of layouts, however many fills it is given."""

    def __init__(self) -> None:
        import torch._inductor.config

        for flag in DYNAMO_FLAGS:
            setattr(torch._dynamo.config, flag, True)
        torch._inductor.config.compile_threads = 1  # a pool per runner would swamp --jobs
        self._compiled: dict[object, Callable[..., Any] | Finding | Declined] = {}

    def __call__(self, program: TorchProgram, views: list[Any]) -> Any:
        import torch._dynamo
        from torch._dynamo import exc

        key = (program, *((v.dtype, v.shape, v.stride(), v.storage_offset()) for v in views))
        if key not in self._compiled:
            self._decline_as_eager_does(program, views)
            if len(self._compiled) >= KEPT_COMPILES:
                self._compiled.clear()
                torch._dynamo.reset()
            self._compiled[key] = torch.compile(
                _define(program.source), backend=_timed_inductor, fullgraph=True, dynamic=False
            )
        function = self._compiled[key]
        if isinstance(function, Declined):
            raise Declined(function.reason)
        if isinstance(function, Finding):
            raise Finding(function.kind, function.message, function.site)
        for view, axes in zip(views, program.dynamic_axes, strict=True):
            for axis in axes:
                torch._dynamo.maybe_mark_dynamic(view, axis)
        try:
            with off_the_clock():
                return function(*views)
        except Declined:
            raise
        except (exc.Unsupported, exc.UserError, exc.FailOnRecompileLimitHit) as error:
            why = crash_site.wording(crash_site.first_line(error))[:100]
            self._compiled[key] = declined = Declined(f"Dynamo cannot trace it: {why}")
            raise declined from None
        except exc.TorchDynamoException as error:
            self._compiled[key] = failure = _compile_failure(error)
            raise failure from None
        except Exception as error:
            raise crash_site.raised_by_library(error) from None

    @staticmethod
    def _decline_as_eager_does(program: TorchProgram, views: list[Any]) -> None:
        """A compiler owes nothing for a program that PyTorch itself has no kernel for."""
        with suppress(Finding):  # eager's own bug, which the torch target reports
            _eager(program, [view.contiguous().clone() for view in views])


def _timed_inductor(module: Any, examples: list[Any]) -> Callable[..., Any]:
    """Inductor, with the compiled code back under the case's own time limit."""
    import torch._dynamo

    compiled = torch._dynamo.lookup_backend("inductor")(module, examples)

    def run(*args: Any) -> Any:
        with off_the_clock(0.0):
            return compiled(*args)

    return run


def _compile_failure(error: BaseException) -> Finding:
    while (inner := getattr(error, "inner_exception", None)) is not None:
        error = inner
    if isinstance(error, Declined):
        raise error
    if type(error).__name__ == "InvalidCxxCompiler":
        raise InputError("Inductor found no C++ compiler; install g++, or name one in CXX")
    complaint = re.search(r"error: (.*)", getattr(error, "output", None) or "")
    raised = crash_site.raised_by_library(error, complaint[1] if complaint else None)
    return Finding(raised.kind, raised.message, raised.site)  # no index is to blame for it

"""A grown case in its runner. It answers with results of the small case's shapes."""

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import CannotCheck, Declined, Finding, Raised
from strideproof.verify.huge.grown_call import LAUNCHED, Effort, GrownCall
from strideproof.verify.huge.growth import Growth
from strideproof.verify.huge.numpy_calls import sparse_numpy
from strideproof.verify.huge.results import cut_back, laid_out
from strideproof.verify.targets import crash_site
from strideproof.verify.targets.call_context import off_the_clock
from strideproof.verify.targets.runner import Backend, Loader

NOT_NATIVE = "the function has launched no native kernel"
_WHOLE_RUN_KINDS = ("unwritten", "input_modified", "mismatch", "crash")
_REFUSALS = ("assert", "Trap")


class GrownJob(NamedTuple):
    """The backend's programs for the case as it is and as grown. `updated` says which results are
    left in which inputs. Unless it was `asked` for, only a kernel is grown."""

    small: Any
    grown: Any
    growth: Growth
    outputs: tuple[str, ...]
    updated: Mapping[str, str]
    asked: bool
    effort: Effort
    is_kernel: bool


class GrownShapes(NamedTuple):
    """A folder's program that asks only its tiling, as grown."""

    grown: Any
    growth: Growth


def load(inner: Loader) -> Backend:
    return _GrowingBackend(inner()).serve


class _GrowingBackend:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._last: tuple[GrownJob, dict[str, Array]] | None = None

    def serve(self, program: Any, inputs: dict[str, Array]) -> Mapping[str, object]:
        if isinstance(program, GrownShapes):
            call = GrownCall(frozenset())
            try:
                with call.running(), sparse_numpy():
                    return self._backend(program.grown, _inputs(program.growth))
            except Exception as error:
                if isinstance(error, Finding) and _is_fault(error, call):
                    raise
                raise Declined(_reason(error)) from None
        if not isinstance(program, GrownJob):
            return self._backend(program, inputs)
        if self._last is None or self._last[0] is not program:  # a case's later passes repeat it
            self._last = program, self._grown(program, inputs)
        results = self._last[1]
        for out, name in program.updated.items():
            inputs[name][...] = results[out]
        return results

    def _grown(self, job: GrownJob, inputs: dict[str, Array]) -> dict[str, Array]:
        growth, way = job.growth, job.growth.way
        LAUNCHED.set(False)
        try:
            made = self._results(job, job.small, inputs)
            small = {name: np.array(made[name]) for name in job.outputs}
        except Exception:
            raise Declined("the case itself gives no results") from None
        native = LAUNCHED.get()
        heavy = way.how == "more work"
        if not (job.is_kernel or native or (job.asked and not heavy)):
            raise Declined(NOT_NATIVE)
        blocks = growth.blocks
        sizes = ((prod(blocks[name].shape), one.itemsize) for name, one in small.items())
        work = [prod(one.shape) for one in blocks.values() if one.shape != one.small]
        call = GrownCall(
            frozenset((count * size, size) for count, size in sizes),
            job.effort,
            way.last,
            min(count for count in work if count >= way.by) - 1 if heavy else None,
            job.asked or growth.of_an_index,
        )
        try:
            grown = _inputs(growth)
            with off_the_clock(), call.running(), sparse_numpy():
                made = self._results(job, job.grown, grown)
            return {name: cut_back(name, made[name], small[name], growth, call) for name in small}
        except Exception as error:
            if isinstance(error, IndexError) and not (job.is_kernel or native):
                raise crash_site.raised(error) from None
            if isinstance(error, Finding) and _is_fault(error, call):
                raise
            raise CannotCheck(_reason(error)) from None

    def _results(self, job: GrownJob, program: Any, inputs: dict[str, Array]) -> dict[str, object]:
        made = dict(self._backend(program, inputs))
        return made | {out: inputs[name] for out, name in job.updated.items()}


def _inputs(growth: Growth) -> dict[str, Array]:
    return {name: laid_out(growth.blocks[name], one) for name, one in growth.values.items()}


def _is_fault(finding: Finding, call: GrownCall) -> bool:
    """A wrapper or a kernel may refuse such sizes in any way. Races and the like are left to small
    cases, since the zeros that were added collide."""
    if finding.kind == "out_of_bounds":
        return True
    if isinstance(finding, Raised) or any(word in finding.message for word in _REFUSALS):
        return False
    if "the grid" in finding.message:
        return call.grids
    return finding.kind == "mismatch" or (finding.kind in _WHOLE_RUN_KINDS and not call.partial)


def _reason(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "the wrapper needs real memory for a huge tensor"
    if isinstance(error, Finding | Declined | InputError | NotImplementedError):
        return crash_site.first_line(error)[:150]
    return f"the wrapper raises {type(error).__name__}"

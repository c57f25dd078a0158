"""`prove --target triton:...`: joins the prover to the target, which confirms counterexamples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.limits import MAX_EXTENT
from strideproof.models.ir.outcome import Declined, Finding, Run
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.strategies.draw.ranks import rank_range
from strideproof.verify import config
from strideproof.verify.check import judge
from strideproof.verify.proofs.theorem import Theorem
from strideproof.verify.selection import checked_options
from strideproof.verify.targets import crash_site, triton_target
from strideproof.verify.targets.abilities import abilities, split_prefix
from strideproof.verify.targets.function import OpShape
from strideproof.verify.targets.isolated import Describe
from strideproof.verify.targets.protocol import Target, TargetOptions, TargetSpec
from strideproof.verify.targets.resolve import open_target
from strideproof.verify.user_code import named_op

if TYPE_CHECKING:
    from strideproof.verify.proofs.triton.prover import RealRun

LIMITS = ("max_size", "max_elements")  # a proof takes larger ones than a search does
_RUN_S = 10.0


class _InThisProcess:
    """The target without a runner, since the proof has a process of its own."""

    def __init__(self, name: str, backend: Any, describe: Describe) -> None:
        self.name, self._backend, self._describe = name, backend, describe

    def close(self) -> None: ...

    def run(self, cases: Sequence[Case]) -> Iterator[Sequence[Run]]:
        from strideproof.verify.targets.call_context import REMARK

        for case in cases:
            inputs = {name: t.view_of(t.storage().copy()) for name, t in case.inputs.items()}
            REMARK.set("")
            try:
                program = self._describe(case)[1]
                made = dict(self._backend(program, inputs))
                updated = {out: inputs[arg] for out, arg in program.call.call.updated.items()}
                result: Any = made | updated
                if any(
                    getattr(result.get(out), "shape", 0) != case.types[out].shape
                    for out in case.outputs
                ):
                    result = Finding("mismatch", "a result has the wrong shape", "shape")
            except (Finding, Declined) as stop:
                result = stop
            except NotImplementedError as error:
                result = Declined(crash_site.first_line(error))
            except Exception as error:
                result = crash_site.raised(error)
            yield [Run(result, remark=REMARK.get())]


class _Wrapper:
    def __init__(self, spec: TargetSpec) -> None:
        from strideproof.verify.targets import triton_function

        self._spec, self._op = spec, named_op(str(spec.op))
        source = split_prefix(spec.text)[1]
        try:
            self.function = triton_function.loaded(source, OpShape.of(self._op), str(spec.op))
        except Exception as error:
            text = error if isinstance(error, InputError) else crash_site.raised(error).message
            raise InputError(f"target {spec.text}: {text}") from None
        self._backend = partial(triton_function.serve, self.function, _RUN_S)
        self._growing: Target | None = None

    def call(self, tensors: Sequence[Any], attrs: Mapping[str, Any]) -> None:
        self.function.call(tensors, attrs)

    def run(self, case: Case, huge: bool) -> "RealRun | None":
        from strideproof.verify.proofs.triton.prover import RealRun
        from strideproof.verify.triton.session import noting_launches

        spec = replace(self._spec, huge=huge or None)
        start = partial(_InThisProcess, spec.text, self._backend)
        target: Target = triton_target.EveryConfiguration(spec, self._op, start)
        if huge:  # that takes a runner, which ends with the proof's process
            target = self._growing = self._growing or open_target(spec)
        with noting_launches() as launches:
            (verdict,) = judge([case], [target])
        (result,) = verdict.results
        if result.status == "pass":
            return RealRun(case, None, launches)
        if result.status != "fail":
            return None
        record = replace(
            spec.noted_for(spec.text), kind=result.kind, site=result.site, message=result.message
        )
        return RealRun(replace(case, finding=record), (str(result.kind), result.message), launches)


def kernel_theorem(
    target: str, loaded: config.Config, rank: int, in_place: bool, limits: Mapping[str, int]
) -> Theorem:
    """`limits` has those of `LIMITS` that were given as flags."""
    if not abilities(target).launches:
        raise InputError(
            f"--target {target}: only Triton kernels are proved; use triton:FILE.py:FUNC"
        )
    if loaded.op is None:
        raise InputError(f"target {target}: say which op it computes with --op")
    if not isinstance(op := named_op(loaded.op).op, IndexedOp):
        raise InputError(f"--op {loaded.op} is not an indexed op; name one that is")
    least, most = rank_range(loaded.domain, op)
    ranks = [
        r for r in range(least, most + 1) if r in loaded.domain.ranks or "ranks" not in loaded.said
    ]
    if rank not in loaded.domain.ranks or rank not in ranks:
        usable = ", ".join(str(r) for r in ranks if r in loaded.domain.ranks)
        raise InputError(f"--rank is {rank}, and {op.args[0]} of {loaded.op} has rank {usable}")
    stored = {key: getattr(loaded.domain, key) for key in LIMITS if key in loaded.said}
    bounds = {key: MAX_EXTENT for key in LIMITS} | stored | dict(limits)
    for key, value in bounds.items():
        if not max(1, loaded.domain.min_size) <= value <= MAX_EXTENT:
            flag = key.replace("_", "-")
            raise InputError(f"--{flag}: is {value}; use at least 1 and --min-size, at most 2^48")
    if missing := next((name for name in abilities(target).packages if not find_spec(name)), None):
        raise InputError(
            f"target {target} needs {missing}; in the checkout, run: pip install '.[triton]'"
        )
    in_place = in_place or loaded.in_place
    options = TargetOptions(op=loaded.op, op_files=loaded.op_files, in_place=in_place)
    wrapper = _Wrapper(checked_options(options, [target]).spec(target))

    from strideproof.verify.proofs.triton.forms import ClaimScope
    from strideproof.verify.proofs.triton.prover import prove_launches
    from strideproof.verify.triton import lowering, marking

    if lowering.RELEASE < marking.OLDEST:
        raise InputError("proofs need Triton 3.4 or later; upgrade it")
    drawn: dict[str, Any] = {
        key: min(value, getattr(EVERYTHING, key)) for key, value in bounds.items()
    }
    domain = replace(loaded.domain, ranks=(rank,), in_place=in_place, **drawn)
    domain.ways(op)
    wraps = op.torch_wraps or not wrapper.function.as_aten
    scope = ClaimScope(op, rank, domain, bounds["max_size"], bounds["max_elements"], wraps)
    words = _scope(loaded.op, op, domain, bounds, wraps)
    return Theorem(
        target, print, words, prover=partial(prove_launches, target, wrapper, scope, words)
    )


def _scope(name: str, op: IndexedOp, domain: Domain, bounds: Mapping[str, int], wraps: bool) -> str:
    from strideproof.strategies.domain import free_indices

    def number(value: int) -> str:
        return "2^48" if value == MAX_EXTENT else f"{value:,}"

    def listed(words: str, key: str) -> list[str]:
        values = getattr(domain, key)
        narrowed = not set(getattr(EVERYTHING, key)) <= set(values)
        return [f"{words} {', '.join(map(str, values))}"] * narrowed

    wrapping = any(getattr(one, "wraps", False) for one in op.signature.operands.values())
    parts = [
        f"sizes from {domain.min_size}"
        + f" to {number(bounds['max_size'])}" * (bounds["max_size"] < MAX_EXTENT),
        f"tensors that span at most {number(bounds['max_elements'])} elements",
        "indices that name a place below 2^48",
        *(listed("layouts", "layouts") or ["any strides from 0"]),
        *(listed("dtypes", "dtypes") or ["any real dtype"]),
        *listed("index dtypes", "index_dtypes"),
        *listed("reductions", "reduces") * bool(op.reduce),
        *[f"index ranks {', '.join(map(str, domain.index_ranks))}"] * bool(free_indices(op)),
        *(f"{key} = {value}" for key, value in domain.fixed),
        *["no negative index"] * (not domain.negative_indices or (wrapping and not wraps)),
        *["no negative axis"] * (not domain.negative_axes),
        *["no partial index"] * (not domain.partial_index),
    ]
    return (
        f"Every load, store and atomic is inside its tensor, and no offset wraps, in every valid "
        f"call of {name} where {op.args[0]} has rank {domain.ranks[0]}: {'; '.join(parts)}. "
        "Every autotuner configuration is covered. Operands share no storage, and a launch whose "
        "grid is past CUDA's limits fails before any access."
    )

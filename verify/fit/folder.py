"""All that a campaign or a check needs to know of one operator folder."""

import re
from bisect import bisect_left
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.ops import indexed_op
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.verify.fit import known_ops
from strideproof.verify.fit.candidates import OperatorFacts
from strideproof.verify.fit.known_ops import Guess, OpSearch, Tried
from strideproof.verify.fit.own_ops import PLAIN, Drafting, on_trial
from strideproof.verify.fit.progress import FitProgress, TrialsTimedOut
from strideproof.verify.fit.trial import Trials, small_cases
from strideproof.verify.native.chips import chip_named
from strideproof.verify.native.folder.definition import Definition
from strideproof.verify.native.folder.layout import OperatorFolder, read_folder
from strideproof.verify.native.folder.operator import open_host, usable_columns
from strideproof.verify.native.folder.scripts import script_of
from strideproof.verify.targets.folder_options import (
    LEFT_OUT,
    NO_RESULT,
    PREFIX,
    Binding,
    FolderOptions,
)
from strideproof.verify.targets.protocol import TargetOptions
from strideproof.verify.user_code import named_op, reload_ops

NOT_COMPARED = "values were not compared"
_CHECKED = "only memory, races and synchronisation were checked"
MOST_ELEMENTS = 1 << 22
_UB_BYTES = range(8 << 10, 168 << 10, 4 << 10)
_SAY_MORE = "say under [ascend.bind] in strideproof.toml what each input gets"
_WAY_ROUND = (
    "declare its op as docs/ops.md shows, name it with --op, "
    "and give what is left under [ascend.bind] in strideproof.toml"
)


def fit(
    target: str, options: TargetOptions, wanted: Domain = EVERYTHING, ops_file: Path | None = None
) -> TargetOptions:
    """Builds the host code and one kernel, and tries them. Raises `InputError` if nothing fits
    in time.

    Ops that have to be worked out are written to `ops_file`, by default in the cache.
    """
    folder = read_folder(Path(target.removeprefix(PREFIX)), options.chip)
    chip = chip_named(folder.chip)
    own = replace(options.ascend, cores=chip.cores, ub_bytes=chip.ub_bytes)
    if own.auto_sync is None:  # a worker elsewhere lacks the repository's build settings
        own = replace(own, auto_sync=folder.auto_sync)
    options = replace(options, ascend=own)
    progress = FitProgress(folder.name)
    progress.say("building its host code, unless that is cached")
    definition = open_host(folder, own).definition
    if not usable_columns((*definition.inputs, *definition.outputs)):
        raise InputError(f"target {target}: its definition has no dtypes that NumPy has")
    bound = dict(own.bind)
    for name in bound.keys() - {"when", "result"}:
        known = definition.names
        if name not in known:
            raise InputError(f"ascend.bind.{name}: {folder.name} has only {', '.join(known)}")
    progress.begin_trials()
    with closing(Trials(folder.path, folder.chip, own, progress)) as trials:
        facts = _facts(folder, definition, bound)
        search = OpSearch(facts, trials, wanted, script_of(folder.path, "golden") is not None)
        try:
            if options.op is not None:
                return _as_op(options, search, _named(target, options.op, search), named=True)
            if tried := search.built_in(folder.name):
                return _as_op(options, search, tried, named=False)
            progress.say("no built-in op fits; guessing its inputs from its tests")
            drafting = Drafting(folder, definition, trials)
            return _as_own_ops(target, options, drafting, trials, ops_file)
        except TrialsTimedOut as error:
            way = _WAY_ROUND if options.op is None else _SAY_MORE
            raise InputError(
                f"target {target}: no way to call it was settled ({error}); {way}"
            ) from None


def _facts(folder: OperatorFolder, definition: Definition, bound: dict[str, str]) -> OperatorFacts:
    code = "".join(path.read_text(encoding="utf-8", errors="replace") for path in folder.host_files)
    words = frozenset(re.findall(r'"(\w{1,12})"', code))
    return OperatorFacts(definition, words, bound, "InputStride" in code)


def _named(target: str, name: str, search: OpSearch) -> Tried:
    op, alias = named_op(name)
    if not isinstance(op, IndexedOp):
        raise InputError(f"--op {name}: a folder's reference is an indexed op, or one of your own")
    alike = [one for one in known_ops.named_like(search.facts.definition.op_type) if one.op is op]
    guesses = [] if alias.fixed else alike
    fixed = dict(search.wanted.fixed)
    guesses = [*guesses, Guess(op, alias.fixed, alias.narrowed)]
    tried = search.best([one._replace(fixed={**one.fixed, **fixed}) for one in guesses])
    if tried is None:
        theirs = ", ".join(search.facts.definition.names)
        why = f" ({search.problem})" if search.problem else ""
        raise InputError(
            f"target {target}: it has ({theirs}), and no call with {op.name}'s "
            f"({', '.join([*op.args, *op.attrs])}) ran{why}; {_SAY_MORE}"
        )
    return tried


def _as_op(options: TargetOptions, search: OpSearch, tried: Tried, named: bool) -> TargetOptions:
    candidate, narrowed, left_out = search.widened(tried)
    binding = candidate.binding
    why = "--op names it" if named else "its name is the operator's"
    if not named and tried.convincing:
        why = f"it agrees with the {'golden script' if tried.merit[0] else 'kernel'} on small cases"
    call = ", ".join(f"{name}: {text}" for name, text in binding.values)
    notes = [f"Reference: {binding.op}, since {why} ({call})"]
    notes += [LEFT_OUT] * left_out
    cases = search.cases(candidate, tried.narrowed)
    own = replace(
        options.ascend,
        bindings=(binding,),
        served=Domain(ops=(binding.op,), graphs=False, max_elements=MOST_ELEMENTS, **narrowed),
        least_ub_bytes=_least_ub(search.trials, binding, cases, options.ascend),
        notes=tuple(notes),
        warnings=(f"{NOT_COMPARED}, since {binding.op} has no reference; {_CHECKED}",)
        * (candidate.values.get("result") == NO_RESULT),
    )
    return replace(options, op=options.op or binding.op, ascend=own)


def _as_own_ops(
    target: str,
    options: TargetOptions,
    drafting: Drafting,
    trials: Trials,
    ops_file: Path | None,
) -> TargetOptions:
    made = drafting.own_ops(ops_file)
    if made is None:
        raise InputError(
            f"target {target}: no built-in op fits, and no input that its tests suggest runs clean "
            f"({drafting.problem or 'it has no input'}); {_WAY_ROUND}"
        )
    reload_ops(options.op_files)  # a guess that the user has corrected stands
    ops = tuple(one.op for one in made.bindings)
    notes = [f"Inputs: like those in {', '.join(made.sources)}, as {made.file} declares"]
    notes += ["Reference: its golden script"] * made.compared
    why = (
        f"its golden script did not serve ({made.unusable})"
        if made.unusable
        else "it has no reference"
    )
    warnings = [f"{NOT_COMPARED}, since {why}; {_CHECKED}"]
    dtypes = indexed_op(ops[0]).dtypes
    served = replace(PLAIN, ops=ops, dtypes=dtypes, min_size=0, max_elements=MOST_ELEMENTS)
    domain = on_trial(ops[0])
    own = replace(
        options.ascend,
        bindings=made.bindings,
        served=served,
        least_ub_bytes=_least_ub(trials, made.bindings[0], small_cases(domain, 12), options.ascend),
        notes=tuple(notes),
        warnings=tuple(warnings * (not made.compared)),
    )
    return replace(
        options, op_files=tuple(dict.fromkeys([str(made.file), *options.op_files])), ascend=own
    )


def _least_ub(trials: Trials, binding: Binding, cases: list[Any], options: FolderOptions) -> int:
    """Tilings set fixed parts of UB aside, and below those they fail for no fault of theirs."""
    results = trials.score(binding, cases, "capacity").results
    right = [case for case, result in zip(cases, results, strict=True) if result.status == "pass"]

    def is_enough(ub_bytes: int) -> bool:
        return 0 < trials.score(binding, right, "capacity", ub_bytes).agreed == len(right)

    return [*_UB_BYTES, options.ub_bytes][bisect_left(_UB_BYTES, True, key=is_enough)]

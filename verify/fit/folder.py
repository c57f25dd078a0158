"""All that a campaign or a check needs to know of one operator folder."""

import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.ops import indexed_op
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.verify.fit import known_ops
from strideproof.verify.fit.candidates import Subject
from strideproof.verify.fit.known_ops import Guess, Search, Tried
from strideproof.verify.fit.own_ops import PLAIN, Drafting, on_trial
from strideproof.verify.fit.trial import Trials, small_cases
from strideproof.verify.native.chips import chip_named
from strideproof.verify.native.folder.definition import Definition
from strideproof.verify.native.folder.layout import OperatorFolder, read_folder
from strideproof.verify.native.folder.operator import open_host, usable_columns
from strideproof.verify.native.folder.scripts import script_of
from strideproof.verify.targets.folder_options import PREFIX, Binding, FolderOptions
from strideproof.verify.targets.protocol import TargetOptions
from strideproof.verify.user_code import named_op

NOT_COMPARED = "values were not compared"
MOST_ELEMENTS = 1 << 22
_UB_KIB = (160, 128, 96, 80, 64, 56, 48, 44, 40, 36, 24, 16, 12, 8)
_WAY_ROUND = "name its op with --op, and give what is left under [ascend.bind] in strideproof.toml"


def fit(target: str, options: TargetOptions, wanted: Domain = EVERYTHING) -> TargetOptions:
    """Builds the host code and one kernel, and tries them. Raises `InputError` if nothing fits."""
    folder = read_folder(Path(target.removeprefix(PREFIX)), options.chip)
    chip = chip_named(folder.chip)
    own = replace(options.ascend, cores=chip.cores, ub_bytes=chip.ub_bytes)
    options = replace(options, ascend=own)
    definition = open_host(folder, own).definition
    if not usable_columns((*definition.inputs, *definition.outputs)):
        raise InputError(f"target {target}: its definition has no dtypes that NumPy has")
    bound = dict(own.bind)
    for name in bound.keys() - {"when", "result"}:
        known = definition.names
        if name not in known:
            raise InputError(f"ascend.bind.{name}: {folder.name} has only {', '.join(known)}")
    with closing(Trials(folder.path, folder.chip, own)) as trials:
        subject = Subject(definition, _strings(folder), bound)
        search = Search(subject, trials, wanted, script_of(folder.path, "golden") is not None)
        if options.op is not None:
            return _as_op(options, search, _named(target, options.op, search), named=True)
        if tried := search.built_in(folder.name):
            return _as_op(options, search, tried, named=False)
        return _as_own_ops(target, options, folder, definition, trials)


def _strings(folder: OperatorFolder) -> frozenset[str]:
    texts = (path.read_text(encoding="utf-8", errors="replace") for path in folder.host_files)
    return frozenset(word for text in texts for word in re.findall(r'"(\w{1,12})"', text))


def _named(target: str, name: str, search: Search) -> Tried:
    op, alias = named_op(name)
    if not isinstance(op, IndexedOp):
        raise InputError(f"--op {name}: a folder's reference is an indexed op, or one of your own")
    alike = [one for one in known_ops.named_like(search.subject.definition.op_type) if one.op is op]
    guesses = [] if alias.fixed else alike
    tried = search.best([*guesses, Guess(op, alias.fixed, alias.narrowed)])
    if tried is None:
        theirs = ", ".join(search.subject.definition.names)
        why = f" ({search.problem})" if search.problem else ""
        raise InputError(
            f"target {target}: it has ({theirs}), and no call with {op.name}'s "
            f"({', '.join([*op.args, *op.attrs])}) ran{why}; say under [ascend.bind] in "
            "strideproof.toml what each gets"
        )
    return tried


def _as_op(options: TargetOptions, search: Search, tried: Tried, named: bool) -> TargetOptions:
    candidate, narrowed, left_out = search.widened(tried)
    binding = candidate.binding
    why = "--op names it" if named else "its name is the operator's"
    if not named and tried.convincing:
        why = f"it agrees with the {'golden script' if tried.merit[0] else 'kernel'} on small cases"
    call = ", ".join(f"{name} = {text}" for name, text in binding.values)
    notes = [f"Reference: {binding.op}, since {why} ({call})"]
    notes += [f"Left out, since it fails on most: {', '.join(left_out)}"] * bool(left_out)
    cases = search.cases(candidate, tried.narrowed)
    own = replace(
        options.ascend,
        bindings=(binding,),
        served=Domain(ops=(binding.op,), graphs=False, max_elements=MOST_ELEMENTS, **narrowed),
        least_ub_bytes=_least_ub(search.trials, binding, cases, options.ascend),
        notes=tuple(notes),
    )
    return replace(options, op=options.op or binding.op, ascend=own)


def _as_own_ops(
    target: str,
    options: TargetOptions,
    folder: OperatorFolder,
    definition: Definition,
    trials: Trials,
) -> TargetOptions:
    drafting = Drafting(folder, definition, trials)
    made = drafting.own_ops()
    if made is None:
        raise InputError(
            f"target {target}: no built-in op fits, and no input that its tests suggest ran "
            f"({drafting.problem or 'it has no input'}); {_WAY_ROUND}"
        )
    ops = tuple(one.op for one in made.bindings)
    notes = [f"Inputs: like those in {', '.join(made.sources)}, as {made.file} declares"]
    notes += ["Reference: its golden script"] * made.compared
    why = (
        f"its golden script did not serve ({made.unusable})"
        if made.unusable
        else "it has no reference"
    )
    warnings = [f"{NOT_COMPARED}, since {why}; only memory, races and synchronisation were checked"]
    dtypes = indexed_op(ops[0]).dtypes
    served = replace(PLAIN, ops=ops, dtypes=dtypes, max_elements=MOST_ELEMENTS)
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
        options, op_files=tuple(dict.fromkeys([*options.op_files, str(made.file)])), ascend=own
    )


def _least_ub(trials: Trials, binding: Binding, cases: list[Any], options: FolderOptions) -> int:
    """Tilings set fixed parts of UB aside, and below those they fail for no fault of theirs."""
    least = options.ub_bytes
    results = trials.score(binding, cases).results
    right = [case for case, result in zip(cases, results, strict=True) if result.status == "pass"]
    for kib in _UB_KIB if right else ():
        if trials.score(binding, right, ub_bytes=kib << 10).agreed < len(right):
            break
        least = kib << 10
    return least

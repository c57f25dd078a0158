"""From the options that were given, and the project's settings, to the targets that run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from math import isfinite
from pathlib import Path
from typing import Any

from strideproof.models.ir.case import MODELS
from strideproof.models.ir.errors import InputError, suggest
from strideproof.strategies.domain import Domain
from strideproof.verify import config
from strideproof.verify.compare import Tolerance
from strideproof.verify.oracle.promises import OUT_OF_RANGE
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.protocol import PROMISES, TargetOptions, TargetSpec, flag_of
from strideproof.verify.targets.resolve import grows
from strideproof.verify.user_code import load_ops, named_op, split_op


@dataclass(frozen=True, slots=True)
class Selection:
    """`named` is false if no target was asked for, so that the built-in models run."""

    specs: tuple[TargetSpec, ...]
    tolerance: Tolerance
    named: bool


def select(given: Mapping[str, Any], rtol: float | None, atol: float | None) -> Selection:
    """`given` has `targets` and fields of `TargetOptions`, where the command gave them."""
    flags = {"op": "--op", "rtol": "--rtol", "atol": "--atol"}
    own = config.of_folder(given.get("targets", ()))
    loaded = config.load(own, {"rtol": rtol, "atol": atol}, given.get("op"), flags=flags)
    chosen = stored_options(loaded)
    if ("targets" in given or "faults" in given) and "op" not in given and own is None:
        # The file's op and promises are those of the file's targets.
        chosen = {key: chosen[key] for key in ("op_files", "ascend")}
    chosen = with_given(chosen, given)
    names = tuple(dict.fromkeys(chosen.pop("targets", () if "faults" in given else loaded.targets)))
    options = checked_options(TargetOptions(**chosen), names or MODELS)
    specs = (fitted(name, options, loaded.domain).spec(name) for name in names or MODELS)
    return Selection(tuple(specs), loaded.tolerance, bool(names))


def fitted(
    target: str, options: TargetOptions, wanted: Domain, ops_file: Path | None = None
) -> TargetOptions:
    """For an operator folder, with how to call it. That takes a build, and some trials."""
    if not abilities(target).is_folder or options.ascend.bindings:
        return options
    from strideproof.verify.fit.folder import fit

    return fit(target, options, wanted, ops_file)


def stored_options(loaded: config.Config) -> dict[str, Any]:
    """The target options that the settings file has a key for."""
    shared = {one.name for one in fields(loaded)} & {one.name for one in fields(TargetOptions)}
    return {name: getattr(loaded, name) for name in shared}


def with_given(chosen: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Given options replace the chosen ones, but files of ops add up. Those files are loaded."""
    merged = {**chosen, **given}
    files = [*chosen.get("op_files", ()), *given.get("op_files", ())]
    if merged.get("op"):
        merged["op"], more = split_op(merged["op"])
        files += more
    load_ops(files)
    return merged | {"op_files": tuple(dict.fromkeys(files))}


def checked_options(options: TargetOptions, names: Sequence[str]) -> TargetOptions:
    """The options with faults under their full names, or an `InputError`."""
    if options.faults:
        from strideproof.models.catalog import resolve_faults

        options = replace(options, faults=tuple(sorted(resolve_faults(options.faults))))
        if not set(names) & set(MODELS):
            raise InputError("--fault acts on the built-in models; add --target simd, simt or sk")
    if options.out_of_range not in (None, *OUT_OF_RANGE):
        fix = suggest(str(options.out_of_range), OUT_OF_RANGE)
        raise InputError(f"--out-of-range: is {options.out_of_range!r}; {fix}")
    if options.negative_out_of_range and options.out_of_range is None:
        raise InputError("--negative-out-of-range needs a promise; add --out-of-range")
    for name in options.chosen.keys() & set(PROMISES) if set(names) & set(MODELS) else ():
        raise InputError(
            f"{flag_of(name)}: the built-in models promise no such thing; add --target"
        )
    if options.huge and not any(grows(options.spec(name)) for name in names):
        raise InputError(
            "--huge acts on an operator folder, or on a function for one op; "
            "add --target triton:FILE.py:FUNC or FILE.py:FUNC, and --op"
        )
    if options.chip and not any(abilities(name).is_folder for name in names):
        raise InputError("--chip acts on an operator folder; add --target ascend:DIR")
    if options.in_place and options.op and not getattr(named_op(options.op).op, "written", ()):
        raise InputError(
            f"--in-place: {options.op} writes to no operand; drop it, or mark one written"
        )
    if not (isfinite(options.timeout_s) and options.timeout_s > 0):
        raise InputError(f"--timeout: is {options.timeout_s}; give a number of seconds above 0")
    return options

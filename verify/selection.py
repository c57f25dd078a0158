"""From the options that were given, and the project's settings, to the targets that run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from math import isfinite
from typing import Any

from strideproof.models.ir.case import MODELS
from strideproof.models.ir.errors import InputError
from strideproof.verify import config
from strideproof.verify.compare import Tolerance
from strideproof.verify.targets.protocol import TargetOptions, TargetSpec


@dataclass(frozen=True, slots=True)
class Selection:
    """`named` is false if no target was asked for, so that the built-in models run."""

    specs: tuple[TargetSpec, ...]
    tolerance: Tolerance
    named: bool


def select(given: Mapping[str, Any], rtol: float | None, atol: float | None) -> Selection:
    """`given` has `targets` and fields of `TargetOptions`, where the command gave them."""
    flags = {"op": "--op", "rtol": "--rtol", "atol": "--atol"}
    loaded = config.load(overrides={"rtol": rtol, "atol": atol}, op=given.get("op"), flags=flags)
    chosen = stored_options(loaded)
    if ("targets" in given or "faults" in given) and "op" not in given:
        del chosen["op"]  # the file's op says how the file's targets are called
    chosen |= given
    names = tuple(dict.fromkeys(chosen.pop("targets", () if "faults" in given else loaded.targets)))
    options = checked_options(TargetOptions(**chosen), names or MODELS)
    return Selection(tuple(map(options.spec, names or MODELS)), loaded.tolerance, bool(names))


def stored_options(loaded: config.Config) -> dict[str, Any]:
    """The target options that the settings file has a key for."""
    shared = {one.name for one in fields(loaded)} & {one.name for one in fields(TargetOptions)}
    return {name: getattr(loaded, name) for name in shared}


def checked_options(options: TargetOptions, names: Sequence[str]) -> TargetOptions:
    """The options with faults under their full names, or an `InputError`."""
    if options.faults:
        from strideproof.models.catalog import resolve_faults

        options = replace(options, faults=tuple(sorted(resolve_faults(options.faults))))
        if not set(names) & set(MODELS):
            raise InputError("--fault acts on the built-in models; add --target simd, simt or sk")
    if not (isfinite(options.timeout_s) and options.timeout_s > 0):
        raise InputError(f"--timeout: is {options.timeout_s}; give a number of seconds above 0")
    return options

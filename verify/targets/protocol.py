"""What every target is, and the plain data that names one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Protocol

from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.outcome import Run
from strideproof.verify.oracle.promises import NO_PROMISES, Promises
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.folder_options import FolderOptions

DEFAULT_TIMEOUT_S = 10.0
PROMISES = ("in_place", "out_of_range", "accumulates_float32", "fresh_result")
# Two have their own keys, and a case file loads no code.
_UNRECORDED = ("op", "faults", "op_files", "ascend")


@dataclass(frozen=True)
class TargetOptions:
    """How targets are run. With `op`, a Python function takes that op's arguments.

    A field added here reaches each target's spec, a campaign's stored settings and a finding's
    record. It needs a default and a row in `cli/options.py`; a `Config` field of its name gives it
    a key in the settings file. Its flag is its name with dashes, unless `flag` says otherwise.
    """

    op: str | None = None
    faults: tuple[str, ...] = field(default=(), metadata={"flag": "--fault"})
    device: str = "cpu"
    timeout_s: float = field(default=DEFAULT_TIMEOUT_S, metadata={"flag": "--timeout"})
    op_files: tuple[str, ...] = field(default=(), metadata={"flag": "--op-file"})
    in_place: bool = False
    out_of_range: str | None = None
    negative_out_of_range: bool = False
    accumulates_float32: bool = False
    fresh_result: bool = False
    huge: bool | None = None  # by default a search grows some cases
    chip: str | None = None
    ascend: FolderOptions = field(default=FolderOptions(), metadata={"flag": ""})

    @property
    def chosen(self) -> dict[str, Any]:
        """The options that are not at their default."""
        pairs = ((one, getattr(self, one.name)) for one in fields(TargetOptions))
        return {one.name: value for one, value in pairs if value != one.default}

    def spec(self, text: str) -> "TargetSpec":
        return TargetSpec(text, **self.chosen)

    def flags(self) -> list[str]:
        """The words of a command that asks for these options."""
        words: list[str] = []
        for name, value in self.chosen.items():
            flag = flag_of(name)
            if value is False:
                flag, value = flag.replace("--", "--no-"), True
            for item in () if not flag else value if isinstance(value, tuple) else (value,):
                words += [flag] if item is True else [flag, str(item)]
        return words

    def noted_for(self, target: str) -> Record:
        """The start of the record of a failure on this target."""
        rest = {name: value for name, value in self.chosen.items() if name not in _UNRECORDED}
        return Record(
            target, self.faults if abilities(target).is_model else (), op=self.op, options=rest
        )


def flag_of(option: str) -> str:
    (one,) = (one for one in fields(TargetOptions) if one.name == option)
    return str(one.metadata.get("flag", f"--{option.replace('_', '-')}"))


@dataclass(frozen=True)
class _Named:
    text: str


@dataclass(frozen=True)
class TargetSpec(TargetOptions, _Named):
    """`text`, as given to `--target`, and then the options.

    Without `threads`, the environment or the number of cores decides.
    """

    threads: int | None = None

    @property
    def promises(self) -> Promises:
        if self.out_of_range is None:
            return Promises(float32_sums=self.accumulates_float32)
        promises = Promises(self.out_of_range, float32_sums=self.accumulates_float32)
        if self.negative_out_of_range:
            return replace(promises, negative="outside")
        return replace(promises, negative="as_torch") if abilities(self.text).is_torch else promises


class Target(Protocol):
    """A target runs cases and never judges them."""

    @property
    def name(self) -> str: ...

    def run(self, cases: Sequence[Case]) -> Iterable[Sequence[Run]]:
        """For each case in order, the run of each variant. Most targets have one variant."""

    def close(self) -> None: ...


def promises_of(target: Target) -> Promises:
    """A target that promises more than the contract asks says so in its `promises`."""
    return getattr(target, "promises", NO_PROMISES)

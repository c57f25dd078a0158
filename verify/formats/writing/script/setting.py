"""What every part of a script needs to know: what it runs, and on which case."""

from dataclasses import dataclass

from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import InputError
from strideproof.verify.formats.writing.export import Export, Files
from strideproof.verify.targets import pytorch
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.folder_options import PREFIX as FOLDER_PREFIX
from strideproof.verify.targets.resolve import EXEC_PREFIX
from strideproof.verify.targets.results_promised import must_be_fresh, updated

MAX_SCRIPT_ELEMS = 1 << 22


@dataclass(frozen=True, slots=True)
class ScriptSetting:
    """`case` has the inputs as the script lays them out. `module` is the file or module of the
    user's function, if the script calls one. Only a script that `runs_target` holds it to its
    promises: `updated` has the input in which each output is left, and `fresh` the other kind."""

    export: Export
    case: Case
    on_torch: bool
    module: str
    runs_target: bool
    updated: dict[str, str]
    fresh: frozenset[str]
    made: Files

    @classmethod
    def of(cls, export: Export, on_torch: bool) -> "ScriptSetting":
        case, spec = export.case, export.spec
        if case.elements > MAX_SCRIPT_ELEMS:
            raise InputError(
                f"{case.elements:,} elements are over a script's limit of "
                f"{MAX_SCRIPT_ELEMS:,}; minimize the case, or use --to bin"
            )
        is_program = spec.text.startswith((EXEC_PREFIX, FOLDER_PREFIX))
        foreign = on_torch or is_program or abilities(spec.text).tensors
        module = "" if foreign else spec.text.rpartition(":")[0]
        if not (module or (on_torch and abilities(spec.text).is_torch)):
            return cls(export, case, on_torch, "", False, {}, frozenset(), Files())
        promised = updated(spec, case), must_be_fresh(spec, case)
        case = pytorch.describe(spec, case)[0] if on_torch else case
        return cls(export, case, on_torch, module, True, *promised, Files())

    @property
    def compiled(self) -> bool:
        return self.runs_target and abilities(self.export.spec.text).fills_per_compile > 0

    @property
    def codes(self) -> dict[str, str]:
        """The variable of each input."""
        return {name: f"x{at}" for at, name in enumerate(self.case.inputs)}

    @property
    def arguments(self) -> str:
        return ", ".join(self.codes.values())

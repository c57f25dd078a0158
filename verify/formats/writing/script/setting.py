"""What every part of a script needs to know: what it runs, and on which case."""

from dataclasses import dataclass

from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import InputError
from strideproof.verify.formats.writing.export import Export, Files
from strideproof.verify.targets import pytorch
from strideproof.verify.targets.abilities import EXEC_PREFIX, abilities, split_prefix
from strideproof.verify.targets.folder_options import PREFIX as FOLDER_PREFIX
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
        tensors = abilities(spec.text).tensors
        foreign = on_torch != tensors or spec.text.startswith((EXEC_PREFIX, FOLDER_PREFIX))
        module = "" if foreign else split_prefix(spec.text)[1].rpartition(":")[0]
        if module and tensors and export.op is None:
            raise InputError(f"say which op {spec.text} computes with --op")
        if not (module or (on_torch and abilities(spec.text).is_torch)):
            return cls(export, case, on_torch, "", False, {}, frozenset(), Files())
        promised = updated(spec, case), must_be_fresh(spec, case)
        case = pytorch.describe(spec, case)[0] if on_torch and not module else case
        return cls(export, case, on_torch, module, True, *promised, Files())

    @property
    def compiled(self) -> bool:
        return self.runs_target and abilities(self.export.spec.text).fills_per_compile > 0

    @property
    def off_the_cpu(self) -> bool:
        return self.export.spec.device != "cpu" or abilities(self.export.spec.text).launches

    @property
    def codes(self) -> dict[str, str]:
        """The variable of each input."""
        return {name: f"x{at}" for at, name in enumerate(self.case.inputs)}

    @property
    def arguments(self) -> str:
        return ", ".join(self.codes.values())

"""What is known of an operator folder beyond its files: its settings, and how it is called."""

import re
from dataclasses import dataclass

from strideproof.strategies.domain import Domain

PREFIX = "ascend:"
GUESSED_OP = "_form_"  # in the name of an op that was worked out from a folder's tests
NO_RESULT = "True"  # the `result` of a binding that compares no value
LEFT_OUT = "Left out, since it fails on most: negative indices"
# Inputs that the layer above a kernel may never pass on, each with the trait of such a case.
FILTERABLE = {
    "empty": "an empty tensor",
    "negative_axes": "a negative axis",
    "views": "a view",
}


@dataclass(frozen=True)
class Binding:
    """How a case of `op` becomes a call of the operator.

    `values` has a Python expression over the op's operands and attributes for each input and
    attribute of the operator; those left out get their default. It may also have `when`, which says
    which cases the operator serves, and `result`, which makes the op's results from the list `out`.
    """

    op: str
    values: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class FolderOptions:
    """The `[ascend]` table of the settings, and from `bindings` on what `verify.fit` made of it.

    `served` has the inputs that the operator takes. `cores` and `ub_bytes` are the chip's. With
    less UB than `least_ub_bytes` the tiling fails on any input. `notes` tell people what was
    chosen, and `warnings` what is not checked.
    """

    includes: tuple[str, ...] = ()
    prelude: tuple[str, ...] = ()
    host_prelude: tuple[str, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    auto_sync: bool | None = None
    ignore: tuple[str, ...] = ()
    filtered: tuple[str, ...] = tuple(FILTERABLE)
    bind: tuple[tuple[str, str], ...] = ()

    bindings: tuple[Binding, ...] = ()
    served: Domain | None = None
    cores: int = 0
    ub_bytes: int = 0
    least_ub_bytes: int = 0
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def singles(self) -> list[str]:
        """The operands that the operator also takes as one value."""
        return re.findall(r"\bsingle\(\s*(\w+)\s*\)", self._values)

    @property
    def minds_signs(self) -> bool:
        """Whether the operator is told of negative indices."""
        return bool(re.search(r"(<|>=)\s*0(?![\w.])", self._values))

    @property
    def _values(self) -> str:
        pairs = (pair for one in self.bindings for pair in one.values)
        return "\n".join(text for name, text in pairs if name != "when")

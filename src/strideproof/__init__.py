"""Find bugs in gather, scatter and index kernels, or prove them absent.

The names here load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from strideproof.models.ir.case import Case, Node
    from strideproof.models.ir.casefile import read_case, write_case
    from strideproof.models.ir.errors import InputError
    from strideproof.models.ir.fill import Fill
    from strideproof.models.ir.settings import Machine
    from strideproof.models.ir.tensor import Tensor
    from strideproof.strategies.domain import Domain
    from strideproof.verify.api import Failure, fuzz
    from strideproof.verify.capture import capture

__all__ = [
    "Case",
    "Domain",
    "Failure",
    "Fill",
    "InputError",
    "Machine",
    "Node",
    "Tensor",
    "capture",
    "fuzz",
    "read_case",
    "write_case",
]

_HOMES = {
    "Case": "models.ir.case",
    "Domain": "strategies.domain",
    "Failure": "verify.api",
    "Fill": "models.ir.fill",
    "InputError": "models.ir.errors",
    "Machine": "models.ir.settings",
    "Node": "models.ir.case",
    "Tensor": "models.ir.tensor",
    "capture": "verify.capture",
    "fuzz": "verify.api",
    "read_case": "models.ir.casefile",
    "write_case": "models.ir.casefile",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in ("native", "ops", "proofs", "strategies"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

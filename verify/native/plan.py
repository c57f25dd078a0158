"""What host tiling decides, whether it is written in Python or in C++."""

from dataclasses import dataclass

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.limits import MAX_CORES
from strideproof.models.ir.settings import PRESETS

DEVICE = PRESETS["950"]
_LIMITS = {
    "cores": MAX_CORES,
    "key": 2**64 - 1,
    "workspace_bytes": 2**64 - 1,
    "ub_bytes": 1 << 20,
    "local_bytes": 2**32 - 1,
}


@dataclass(frozen=True, slots=True)
class Plan:
    """As the last argument of a launch it stands for the workspace and the tiling record.

    An entry with one parameter left gets the record alone. `local_bytes` is the part of UB that
    the tiling claims by `SetLocalMemorySize`, which binds a kernel that starts threads.
    """

    data: bytes
    cores: int
    key: int = 0
    workspace_bytes: int = 0
    ub_bytes: int = DEVICE.ub_bytes
    local_bytes: int | None = None

    def __post_init__(self) -> None:
        for name, most in _LIMITS.items():
            value = getattr(self, name)
            fits = (type(value) is int or hasattr(value, "__index__")) and 0 <= value <= most
            if not fits and (value is not None or name != "local_bytes"):
                raise InputError(f"{name} is {value!r}; use an integer from 0 to {most}")

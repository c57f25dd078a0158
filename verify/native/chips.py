"""The chips that a kernel can be built for."""

from dataclasses import dataclass

from strideproof.models.ir.errors import InputError, suggest
from strideproof.models.ir.settings import PRESETS


@dataclass(frozen=True, slots=True)
class Chip:
    """`cores` counts vector cores. A kernel that starts threads leaves `cache_bytes` of UB to them.

    With `orders_vectors`, the hardware runs vector instructions one after another. With
    `locks_queues`, queues run on locks and not on flags.
    """

    name: str
    arch: int
    core_version: int
    cores: int
    ub_bytes: int
    cache_bytes: int
    orders_vectors: bool
    locks_queues: bool

    def ub_beside_threads(self, ub_bytes: int, local_bytes: int | None) -> int:
        """A smaller `ub_bytes` than the chip's stands for a tiling's choice, and loses nothing."""
        left = (ub_bytes if ub_bytes > self.ub_bytes else self.ub_bytes) - self.cache_bytes
        return local_bytes if local_bytes and local_bytes < left else left

    @property
    def macros(self) -> dict[str, int]:
        """What the vendor's compiler defines. The stand-ins choose their rules by these."""
        family = f"__DAV_C{self.core_version}"
        return {
            "__NPU_ARCH__": self.arch,
            "__CCE_AICORE__": self.core_version,
            f"{family}__": 1,
            f"{family}_VEC__": 1,
        }


_A5, _A2 = PRESETS["950"], PRESETS["a2"]
DEFAULT_CHIP = "ascend950"
CHIPS = {
    chip.name: chip
    for chip in (
        Chip(
            "ascend950",
            3510,
            310,
            _A5.cores,
            _A5.ub_bytes,
            32 << 10,
            orders_vectors=True,
            locks_queues=True,
        ),
        Chip(
            "ascend910b",
            2201,
            220,
            _A2.cores,
            _A2.ub_bytes,
            0,
            orders_vectors=False,
            locks_queues=False,
        ),
    )
}


def chip_named(name: str) -> Chip:
    if not isinstance(name, str) or name not in CHIPS:
        raise InputError(f"chip is {name!r}; {suggest(str(name), CHIPS)}")
    return CHIPS[name]

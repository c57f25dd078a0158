"""The checked machine: every load and store of a model goes through a `Device`'s buffers."""

from strideproof.models.machine.device import BLOCK_BYTES, L1_BYTES, Device, block_bytes
from strideproof.models.machine.lanes import Lanes
from strideproof.models.machine.memory import Buffer
from strideproof.models.machine.runs import Runs
from strideproof.models.machine.value import Value

__all__ = ["BLOCK_BYTES", "L1_BYTES", "Buffer", "Device", "Lanes", "Runs", "Value", "block_bytes"]

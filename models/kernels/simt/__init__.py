"""The hand-written SIMT kernels: gather, scatter, index, index_put and segment_sum."""

from strideproof.models.kernels.protocol import ModelKernel
from strideproof.models.kernels.simt import gather_elements, index, scatter_elements, segment_sum
from strideproof.models.kernels.simt.host import single_node
from strideproof.models.kernels.simt.switches import SWITCHES

# The ops that they serve, for the generators that aim at them.
GATHER, SCATTER = "gather_elements", "scatter_elements"
PICK, PUT, SUM = "index", "index_put", "segment_sum"

KERNELS = tuple(
    ModelKernel(op, "simt", single_node(op), run)
    for op, run in (
        (GATHER, gather_elements.run),
        (SCATTER, scatter_elements.run),
        (PICK, index.run),
        (PUT, index.run),
        (SUM, segment_sum.run),
    )
)

__all__ = ["GATHER", "KERNELS", "PICK", "PUT", "SCATTER", "SUM", "SWITCHES"]

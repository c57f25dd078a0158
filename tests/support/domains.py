"""Domains from the widest to the very tight, which every generator must stay inside."""

from strideproof.models.ir.ops import BUILT_IN_OPS
from strideproof.strategies.domain import Domain

DOMAINS = {
    "extended": Domain(
        ops=BUILT_IN_OPS, batch_dims=True, reduces=("add", "max", "min"), ranks=range(17)
    ),
    "plain": Domain(
        dtypes=("float16",),
        index_dtypes=("int32",),
        ranks=(2,),
        index_ranks=(1,),
        min_size=1,
        layouts=("contiguous",),
        negative_indices=False,
        negative_axes=False,
        partial_index=False,
        special_values=False,
    ),
    "unique": Domain(duplicate_indices=False, index_dtypes=("int8", "uint8"), reduces=("none",)),
    "cramped": Domain(min_size=2, max_size=9, max_elements=200, layouts=("gapped", "reversed")),
}

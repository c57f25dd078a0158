"""How large a case may be. Past these a case is refused before anything is allocated."""

MAX_RANK = 16
MAX_THREADS = 1024
MAX_NODES = 512
MAX_INPUTS = 512
MAX_FILE_BYTES = 64 << 20
MAX_CORES = 1024
MAX_UB_BYTES = 1 << 30

# Of any size, stride, offset or span: it keeps address arithmetic within 64 bits.
MAX_EXTENT = 1 << 48

# Only for running a case. Proofs about a case allocate nothing, so they take larger ones.
MAX_TENSOR_ELEMS = 1 << 29
MAX_CASE_ELEMS = 1 << 30
# Float arithmetic costs the oracle several float64 arrays per result.
MAX_ARITHMETIC_ELEMS = 1 << 27

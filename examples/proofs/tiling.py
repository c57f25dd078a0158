"""Theorems about the tiling arithmetic in tiling.cpp."""

from strideproof.proofs import cpp, theorem

plan = cpp("tiling.cpp:plan", fields=["cores", "per_core", "last_core", "tile_bytes", "use_int32"])


def any_tiling(p):
    total, ub_bytes = p.integer("total", 1, 2**48), p.integer("ub_bytes", 64, 2**18)
    return total, ub_bytes, plan(total, p.integer("cores", 1, 64), ub_bytes)


@theorem
def cores_cover_the_work(p):
    """Up to 2^48 elements on up to 64 cores."""
    total, _, tiling = any_tiling(p)

    def share(core):
        is_last = core == tiling.cores - 1
        return core * tiling.per_core, tiling.last_core if is_last else tiling.per_core

    p.covers(total, tiling.cores, share)


@theorem
def two_tiles_fit(p):
    """A UB of up to 256 KiB, in blocks of 32 bytes."""
    _, ub_bytes, tiling = any_tiling(p)
    p.buffers_fit([tiling.tile_bytes] * 2, ub_bytes, align=32)


@theorem
def byte_offsets_fit_int32(p):
    """The kernel computes the byte offset of each element."""
    total, _, tiling = any_tiling(p)
    p.narrow_only_if_safe(tiling.use_int32, [4 * (total - 1)])

"""Names the limit that refused memory, since each has another cure."""

import mmap
import resource


def explain_refusal(address_bytes: int) -> str:
    """`address_bytes` is the address space that the refused request would have added."""
    try:
        if address_bytes:  # unreadable memory counts as address space alone
            mmap.mmap(-1, address_bytes, flags=mmap.MAP_PRIVATE, prot=0).close()
    except (OSError, OverflowError):
        return _limit(resource.RLIMIT_AS, "-v") or "the machine has too little address space"
    return (
        _limit(resource.RLIMIT_DATA, "-d")
        or _limit(resource.RLIMIT_AS, "-v")
        or "the system refuses it; see vm.overcommit_memory and vm.max_map_count"
    )


def _limit(which: int, flag: str) -> str | None:
    most_bytes = resource.getrlimit(which)[0]
    if most_bytes == resource.RLIM_INFINITY:
        return None
    return f"`ulimit {flag}` is {most_bytes >> 20:,} MiB; raise it"

"""The indexed calls of a PyTorch program, saved as cases while it runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from strideproof.models.ir.errors import InputError
from strideproof.verify.capture.keeper import MAX_BYTES, MAX_CALLS, Bounds, Captured, Keeper
from strideproof.verify.formats.reading import check_folder


def check_request(out: str | Path) -> None:
    check_folder(out)
    if find_spec("torch") is None:
        raise InputError("capture needs PyTorch; run: pip install torch")


@contextmanager
def capture(
    out: str | Path, *, max_calls: int = MAX_CALLS, max_bytes: int = MAX_BYTES, graphs: bool = False
) -> Iterator[Captured]:
    """Save each distinct indexed call that this thread makes as a case file in `out`.

    With `graphs`, each is also saved with the ops that a compiler would fuse with it. The result's
    `paths` and `skipped` grow as the block runs, and the files stay if it raises.
    """
    check_request(out)
    from strideproof.verify.capture.watch import watching

    folder, captured = Path(out).absolute(), Captured()
    bounds = Bounds(max_calls, max_bytes)
    with watching(Keeper(bounds, captured.add, folder, folder if graphs else None, None)):
        yield captured

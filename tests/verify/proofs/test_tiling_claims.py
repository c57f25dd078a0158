"""The ready claims about tiling."""

import pytest

from strideproof.proofs import cdiv, prove, theorem


@pytest.mark.parametrize(
    ("count", "piece", "status"),
    [
        (lambda n: cdiv(n, 8), lambda n, i: (8 * i, min(8, n - 8 * i)), "proved"),
        (
            lambda n: 4,
            lambda n, i: (i * cdiv(n, 4), max(0, min(cdiv(n, 4), n - i * cdiv(n, 4)))),
            "proved",
        ),
        (lambda n: n // 8, lambda n, i: (8 * i, 8), "refuted"),  # no tail
        (lambda n: cdiv(n, 8), lambda n, i: (8 * i, 8), "refuted"),  # past the end
        (lambda n: cdiv(n, 8), lambda n, i: (8 * i - (i == 99), min(8, n - 8 * i)), "refuted"),
        (
            lambda n: 4,
            lambda n, i: (i * cdiv(n, 4), min(cdiv(n, 4), n - i * cdiv(n, 4))),
            "refuted",
        ),
        (lambda n: 1, lambda n, i: (min(n, 1), max(n - 1, 0)), "refuted"),  # no head
        (lambda n: 0, lambda n, i: (0, n), "refuted"),
    ],
)
def test_pieces_cover_the_work(count, piece, status):
    @theorem
    def covered(p):
        n = p.integer("n")
        p.covers(n, count(n), lambda i: piece(n, i))

    assert prove(covered).status == status


@pytest.mark.parametrize(("align", "status"), [(1, "proved"), (32, "refuted")])
def test_buffers_fit_once_aligned(align, status):
    @theorem
    def halves(p):
        capacity = p.integer("capacity")
        p.buffers_fit([capacity // 2] * 2, capacity, align=align)

    assert prove(halves).status == status


@pytest.mark.parametrize(("limit", "found"), [(2**31, None), (2**31 + 1, 2**31)])
def test_the_narrow_path_is_safe(limit, found):
    @theorem
    def narrow(p):
        n = p.integer("n")
        p.narrow_only_if_safe(n < limit, [n - 1, n])

    outcome = prove(narrow)
    assert (outcome.counterexample["n"] if found else outcome.status) == (found or "proved")

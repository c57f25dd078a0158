"""Register calls give what NumPy does, keep undefined lanes undefined, and check addresses."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ml_dtypes import bfloat16

from strideproof import native
from strideproof.verify.native.sources import C_TYPES
from support.native import finding
from support.register_calls import CALLS

_UNKNOWN = "Compare(p, x, undefined, all);"
_SQUEEZED = "Squeeze<T, kCounted>(r, x, all); StoreUnAlign(out, r, u);"
_TAINTED = "from memory that nothing has written"

# Each is to fill 64 lanes of int32. The finding's kind, and words of its message.
FAULTS = {
    "Add(r, x, undefined, m); put(r)": ("uninitialized", _TAINTED),
    "Add<T, kMerge>(undefined, x, y, m); put(undefined)": ("uninitialized", _TAINTED),
    "LoadAlign(r, in + 3 * n + 8); put(r)": ("uninitialized", _TAINTED),
    "Reduce(r, undefined, m); put(r)": ("uninitialized", _TAINTED),
    "Interleave(r, s, x, undefined); put(s)": ("uninitialized", _TAINTED),
    "Gather(r, in, undefined, m); put(r)": ("uninitialized", _TAINTED),
    _UNKNOWN + "Select(r, x, y, p); put(r)": ("uninitialized", _TAINTED),
    _UNKNOWN + "StoreAlign(out, x, p)": ("uninitialized", _TAINTED),
    _UNKNOWN + "Squeeze(r, x, p); put(r)": ("uninitialized", _TAINTED),
    _UNKNOWN + "ClearSpr<kAr>(); Squeeze<T, kCounted>(r, x, p); GetSpr<kAr>()": (
        "uninitialized",
        "mask depends on undefined",
    ),
    "Scatter(out, x, undefined, m)": ("uninitialized", "offset that is undefined"),
    _SQUEEZED: ("uninitialized", "ClearSpr has not set"),
    "ClearSpr<kAr>(); StoreUnAlign(out, r, u)": ("sync", "follows no Squeeze"),
    # A StoreUnAlignPost is missing: at the end, and before a jump.
    "Store(out + 63, x, 1); T* to = out; StoreUnAlign(to, x, u, 63)": ("uninitialized", _TAINTED),
    "Store(out + 3, x, 5); T* to = out; StoreUnAlign(to, x, u, 3);"
    "to += 5; StoreUnAlign(to, x, u, 56); StoreUnAlignPost(to, u, 0)": ("uninitialized", _TAINTED),
    "LoadAlign(r, in + 1)": ("misaligned", "LoadAlign's source"),
    "LoadAlign<T, LoadDist::DIST_BRC_B32>(r, (T*)((char*)in + 2))": ("misaligned", "multiple of 4"),
    "StoreAlign(out + 4, x, m)": ("misaligned", "StoreAlign's destination"),
    "Arange(s, 0); Gather(r, (T*)((char*)in + 2), s, m)": ("misaligned", "Gather's base"),
    "put(y); put(x)": ("sync", "LocalMemBar<VEC_STORE, VEC_STORE>"),
    "T* to = out; StoreUnAlign(to, x, u, 65)": ("misaligned", "count is 65"),
    "StoreAlign(out + 456, x, all)": ("out_of_bounds", "outside its 2,048 bytes"),
    "Duplicate(s, 256); Gather(r, in, s, m)": (
        "out_of_bounds",
        "bytes 1024 to 1027 of a UB buffer",
    ),
    "Duplicate(s, 1 << 20); Gather(r, in, s, m)": ("out_of_bounds", "reads bytes 4194304 to"),
    "Duplicate(s, -1); Scatter(out, x, s, m)": ("out_of_bounds", "writes bytes 17179869180 to"),
}

# These come close to a fault, or use undefined lanes that cannot matter. The result is `x`.
HARMLESS = [
    "Select(r, x, undefined, all); put(r)",
    "Duplicate(s, 0); And(r, undefined, s, all); Or(r, r, x, all); put(r)",
    "Muls(r, undefined, 0, all); Add(r, r, x, all); put(r)",
    _UNKNOWN + "And(p, p, CreateMask<T, MaskPattern::ALLF>(), all); Select(r, y, x, p); put(r)",
    _UNKNOWN + "Select(r, x, x, p); put(r)",
    "Duplicate(s, -1); Gather(r, in, s, CreateMask<T, MaskPattern::ALLF>()); put(x)",
    "ClearSpr<kAr>();" + _SQUEEZED,
    # A vector function moves only its own copy of a pointer.
    "T* at = in; __VEC_SCOPE__ { LoadUnAlign(r, u, at, 3); LoadAlign<T, kUpdate>(r, in, 8); }"
    "LoadUnAlign(r, u, at); LoadAlign(s, in); Max(r, r, s, all); put(r)",
    "Arange(s, 0); Gather(r, in + 1, s, all); put(x)",
    "put(y); mem_bar(VST_VLD); LoadAlign(r, out); Select(r, x, r, all); put(r)",
]

SNIPPETS = [*(row[:2] for row in CALLS), *(("int32", text) for text in [*FAULTS, *HARMLESS])]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("snippets")
    lines = []
    for key, (dtype, text) in enumerate(SNIPPETS):
        name, pair, _ = dtype.partition("*")
        trait = "RegTraitNumTwo" if pair else "RegTraitNumOne"
        lines.append(f"SNIPPET({key}, {C_TYPES[name][0]}, {trait}, {text})\n")
    (folder / "snippets.inc").write_text("".join(lines))
    kernel = native.Kernel(Path(__file__).parent / "kernels" / "snippets.cpp", includes=[folder])

    def launch(dtype, text, given, nbytes=256, **options):
        flags = given.m.astype(f"u{given.x.itemsize}")
        packed = np.concatenate([row.view("u1") for row in (given.x, given.y, given.r, flags)])
        out = native.empty(nbytes, np.uint8)
        key = SNIPPETS.index((dtype, text))
        kernel.launch(packed, out, packed.nbytes, nbytes, key=key, **options)
        return out

    return launch


def operands(dtype, seed=0):
    name, pair, _ = dtype.partition("*")
    random, nbytes = np.random.default_rng(seed), 512 if pair else 256
    if "float" in name:
        lane = np.dtype(bfloat16 if name == "bfloat16" else name)
        x, y, r = random.normal(0, 100, (3, nbytes // lane.itemsize)).astype(lane)
    else:
        x, y, r = random.integers(0, 256, (3, nbytes), np.uint8).view(name)
    return SimpleNamespace(x=x, y=y, r=r, m=random.random(x.size) < 0.6)


@pytest.mark.parametrize(("dtype", "text", "expected"), CALLS, ids=[row[1][:50] for row in CALLS])
def test_a_call_gives_what_numpy_does(run, dtype, text, expected):
    for seed in range(3):
        given = operands(dtype, seed)
        with np.errstate(over="ignore"):
            wanted = np.ascontiguousarray(expected(given)).ravel()
        got = run(dtype, text, given, wanted.nbytes)
        np.testing.assert_array_equal(got.view(wanted.dtype), wanted)


@pytest.mark.parametrize("text", FAULTS)
def test_a_planted_fault_is_found(run, text):
    kind, words = FAULTS[text]
    found = finding(run, "int32", text, operands("int32"))
    assert (found.kind, words in found.message) == (kind, True), found.message


@pytest.mark.parametrize("text", HARMLESS)
def test_what_only_looks_like_a_fault_passes(run, text):
    given = operands("int32")
    assert (run("int32", text, given).view(np.int32) == given.x).all()


def test_a_finding_names_the_line_of_the_call(run):
    text = "LoadAlign(r, in + 1)"
    line = SNIPPETS.index(("int32", text)) + 1
    assert finding(run, "int32", text, operands("int32")).site == f"snippets.inc:{line}"


def test_a_nan_wins_a_reduction(run):
    text, given = "Reduce<ReduceType::MAX>(x, x, m); put(x)", operands("float16")
    given.x[[5, 9]], given.m[:] = np.nan, True
    got = run("float16", text, given)
    assert np.isnan(got.view(np.float16)[0])
    assert got.view(np.uint16)[1] == 5

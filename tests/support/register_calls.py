"""Register calls, each beside what NumPy says it gives. kernels/snippets.cpp names the operands.

A row is a dtype (with `*2` for a pair of registers), C++, and a function of the operands' lanes.
"""

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2


def where(mask, values, otherwise=0):
    return np.where(mask, values, np.asarray(otherwise).astype(values.dtype))


def zipped(*rows):
    return np.stack(rows, axis=1).ravel()


def joined(*rows):
    return np.concatenate([np.ravel(row) for row in rows])


def padded(values, like):
    return joined(values, np.zeros(like.size - values.size, values.dtype))


def bits(flags, step=1):
    return np.packbits(zipped(flags, *[np.zeros_like(flags)] * (step - 1)), bitorder="little")


def pairwise(rows):
    while rows.shape[-1] > 1:
        rows = rows[..., ::2] + rows[..., 1::2]
    return rows.ravel()


def scattered(into, at, values):
    into = into.copy()
    into[at] = values
    return into


def extreme(o, pick):
    at = np.flatnonzero(o.m)[pick(o.x[o.m])]
    return padded(joined(o.x[at], np.array(at, f"u{o.x.itemsize}").view(o.x.dtype)), o.x)


def carried(o, second, carry):
    total = o.x.astype("u8") + second + carry
    return joined(where(o.m, total.astype("u4")).view("u1"), bits(o.m & (total >= 2**32), 4))


def counts(o):
    return np.bincount(o.x[o.m], minlength=256)


ARITHMETIC = [
    *(
        (dtype, f"{name}(r, x, y, m); put(r)", lambda o, f=f: where(o.m, f(o.x, o.y)))
        for name, f, dtypes in [
            ("Add", np.add, "int8 float16 int64*2"),
            ("Sub", np.subtract, "uint16 bfloat16"),
            ("Mul", np.multiply, "int32 uint64"),
            ("Div<T, &kExact>", np.divide, "float32"),
            ("Max", np.maximum, "int64*2 float32"),
            ("Min", np.minimum, "uint8"),
            ("And", np.bitwise_and, "int16"),
            ("Or", np.bitwise_or, "int64*2"),
            ("Xor", np.bitwise_xor, "uint32"),
            ("AbsSub", lambda a, b: abs(a - b), "float32"),
            ("Prelu", lambda a, b: np.where(a > 0, a, a * b), "float32"),
        ]
        for dtype in dtypes.split()
    ),
    ("int32", "Add<T, kMerge>(r, x, y, m); put(r)", lambda o: where(o.m, o.x + o.y, o.r)),
    ("int32", "Adds<T, int, kMerge>(r, x, 5, m); put(r)", lambda o: where(o.m, o.x + 5, o.r)),
    ("uint32", "Duplicate(y, 7); Div(r, x, y, m); put(r)", lambda o: where(o.m, o.x // 7)),
    ("float32", "Abs(r, x, all); Sqrt(r, r, m); put(r)", lambda o: where(o.m, np.sqrt(abs(o.x)))),
    ("int16", "Neg(r, x, all); Not(r, r, m); put(r)", lambda o: where(o.m, ~-o.x)),
    ("int32", "Axpy(r, x, 3, m); put(r)", lambda o: where(o.m, o.x * 3 + o.r)),
    ("int32", "MulAddDst(r, x, y, m); put(r)", lambda o: where(o.m, o.x * o.y + o.r)),
    ("int32", "FusedMulDstAdd(r, x, y, m); put(r)", lambda o: where(o.m, o.r * o.x + o.y)),
    ("int32", "ShiftRights(r, x, int16_t(40), m); put(r)", lambda o: where(o.m, o.x >> 31)),
    ("uint64*2", "ShiftLefts(r, x, int16_t(33), m); put(r)", lambda o: where(o.m, o.x * 2**33)),
    (
        "int16",
        "Duplicate(s, 15); And(y, y, s, all); ShiftRight(r, x, y, m); put(r)",
        lambda o: where(o.m, o.x >> (o.y & 15)),
    ),
    (
        "int32",
        "Mull(x, y, x, y, all); put(x); put(y, 1)",
        lambda o: (o.x.astype("i8") * o.y).view("i4").reshape(-1, 2).T,
    ),
    ("uint32", "Add(p, r, x, y, m); put(r); StoreAlign(out + n, p)", lambda o: carried(o, o.y, 0)),
    (
        "uint32",
        "Compare<T, CMPMODE::LT>(p, r, x, all); SubC(p, r, x, y, p, m); put(r);"
        "StoreAlign(out + n, p)",
        lambda o: carried(o, ~o.y, o.r < o.x),
    ),
    (
        "float32",
        "Truncate<T, RoundMode::CAST_FLOOR>(r, x, m); put(r)",
        lambda o: where(o.m, np.floor(o.x)),
    ),
]

REARRANGING = [
    ("int64*2", "Duplicate<T, kMerge>(r, -7, m); put(r)", lambda o: where(~o.m, o.r, -7)),
    ("float16", "Duplicate(r, x, m); put(r)", lambda o: where(o.m, o.x[:1])),
    ("int8", "Arange(r, 100); put(r)", lambda o: np.arange(100, 356).astype("i1")),
    (
        "int64*2",
        "Arange<T, IndexOrder::DECREASE_ORDER>(r, -3); put(r)",
        lambda o: np.arange(60, -4, -1),
    ),
    ("int64", "Select(r, x, y, m); put(r)", lambda o: where(o.m, o.x, o.y)),
    ("uint8", "Copy(r, x, m); put(r)", lambda o: where(o.m, o.x, o.r)),
    ("int16", "Interleave(x, y, x, y); put(x); put(y, 1)", lambda o: zipped(o.x, o.y)),
    (
        "int64*2",
        "DeInterleave(x, y, x, y); put(x); put(y, 1)",
        lambda o: joined(o.x, o.y).reshape(-1, 2).T,
    ),
    (
        "int32",
        "Pack<uint16_t, T, kHigh>(as<uint16_t>(x), x); put(x)",
        lambda o: joined(np.zeros(64, "u2"), o.x.astype("u2")),
    ),
    ("int64*2", "Pack(as<uint32_t>(r), x); put(as<uint32_t>(r))", lambda o: o.x.astype("u4")),
    ("int64*2", "put(as<uint32_t>(x.reg[1]))", lambda o: (o.x >> 32).astype("u4")),
    (
        "int8",
        "UnPack<int16_t, T, kHigh>(as<int16_t>(x), x); put(x)",
        lambda o: o.x[128:].astype("i2"),
    ),
    (
        "int32",
        "RegTensor<int64_t, RegTraitNumTwo> w; UnPack(w, x); put(w)",
        lambda o: o.x.astype("i8"),
    ),
    ("int16", "Squeeze(x, x, m); put(x)", lambda o: padded(o.x[o.m], o.x)),
    ("int32", "Unsqueeze(r, m); put(r)", lambda o: (np.cumsum(o.m) - o.m).astype("i4")),
]


def cast(to, trait):
    return f"Cast<{to}, T, kTrait<{trait}>>(as<{to}>(r), x, m); put(r)"


def spread(o, values, count=2, at=0):
    rows = [np.zeros_like(values)] * count
    rows[at] = where(o.m, values)
    return zipped(*rows)


def huge(text):
    return f"Muls(x, x, 1000, all); {text}"


CASTS = [
    ("float16", cast("float", 1), lambda o: where(o.m, o.x)[1::2].astype("f4")),
    ("int8", cast("int32_t", 3), lambda o: where(o.m, o.x)[3::4].astype("i4")),
    ("float32", cast("bfloat16_t", 1), lambda o: spread(o, o.x.astype(bfloat16), at=1)),
    ("int32", cast("int16_t", "0, SatMode::NO_SAT"), lambda o: spread(o, o.x.astype("i2"))),
    (
        "int32",
        cast("uint8_t", "2, SatMode::SAT"),
        lambda o: spread(o, o.x.clip(0, 255).astype("u1"), 4, 2),
    ),
    ("int16", cast("uint32_t", 0), lambda o: where(o.m, o.x.clip(0))[::2].astype("u4")),
    (
        "float32",
        huge(cast("int16_t", "0, SatMode::NO_SAT")),
        lambda o: spread(o, np.rint(o.x * 1000).clip(-32768, 32767).astype("i2")),
    ),
    (
        "float32",
        "SetCtrlSpr<60, 60>(0);" + huge(cast("int16_t", "0, SatMode::NO_SAT")),
        lambda o: spread(o, np.rint(o.x * 1000).astype("i8").astype("i2")),
    ),
    (
        "float32",
        huge(cast("half", "0, SatMode::SAT")),
        lambda o: spread(o, (o.x * 1000).clip(-65504, 65504).astype("f2")),
    ),
    (
        "float32",
        huge(cast("half", "0, SatMode::NO_SAT")),
        lambda o: spread(o, (o.x * 1000).astype("f2")),
    ),
    (
        "float32",
        "SetCtrlSpr<48, 48>(0);" + huge(cast("half", "0, SatMode::NO_SAT")),
        lambda o: spread(o, (o.x * 1000).clip(-65504, 65504).astype("f2")),
    ),
    (
        "float32",
        "auto old = GetCtrlSpr<48, 48>(); SetCtrlSpr<48, 48>(1); SetCtrlSpr<48, 48>(old);"
        + huge(cast("half", "0, SatMode::NO_SAT")),
        lambda o: spread(o, (o.x * 1000).astype("f2")),
    ),
    (
        "int32",
        "SetCtrlSpr<59, 59>(1);" + cast("int16_t", "0, SatMode::SAT"),
        lambda o: spread(o, o.x.astype("i2")),
    ),
    (
        "float32",
        "Muls(x, x, 4, all);" + cast("fp8_e4m3fn_t", "0, SatMode::SAT"),
        lambda o: spread(o, (o.x * 4).clip(-448, 448).astype(float8_e4m3fn).view("u1"), 4),
    ),
    (
        "float32",
        huge(cast("fp8_e5m2_t", "0, SatMode::NO_SAT")),
        lambda o: spread(o, (o.x * 1000).astype(float8_e5m2).view("u1"), 4),
    ),
    (
        "int64*2",
        cast("int32_t", "0, SatMode::NO_SAT").replace("put(r)", "put(as<int32_t>(r))"),
        lambda o: where(o.m, o.x).astype("i4"),
    ),
]

REDUCTIONS = [
    ("float32", "Reduce(r, x, m); put(r)", lambda o: padded(pairwise(where(o.m, o.x)), o.x)),
    (
        "int16",
        "ReduceSum(as<int32_t>(r), x, m); put(r)",
        lambda o: padded(o.x[o.m].sum(dtype="i4", keepdims=True), o.x[::2]),
    ),
    ("float16", "Reduce<ReduceType::MAX>(x, x, m); put(x)", lambda o: extreme(o, np.argmax)),
    ("int64*2", "Reg::ReduceMin(r, x, m); put(r)", lambda o: extreme(o, np.argmin)),
    (
        "int32",
        "ReduceMaxWithDataBlock(r, x, m); put(r)",
        lambda o: padded(where(o.m, o.x, -(2**31)).reshape(8, 8).max(1), o.x),
    ),
    (
        "float16",
        "PairReduceElem(r, x, m); put(r)",
        lambda o: padded(pairwise(where(o.m, o.x).reshape(-1, 2)), o.x),
    ),
    *(
        (
            "uint8",
            f"Histograms<T, uint16_t, HistogramsBinType::BIN{half}, HistogramsType::{kind}>"
            "(as<uint16_t>(r), x, m); put(r)",
            lambda o, f=f, half=half: (
                o.r.view("u2") + f(counts(o)).reshape(2, -1)[half].astype("u2")
            ),
        )
        for half, kind, f in [(0, "FREQUENCY", np.array), (1, "ACCUMULATE", np.cumsum)]
    ),
]

_LESS = "Compare<T, CMPMODE::LT>(p, x, y, all);"
MASKS = [
    *(
        ("int16", f"{_LESS} {text}; StoreAlign(out, q)", lambda o, f=f: bits(f(o.x < o.y, o.m), 2))
        for text, f in [
            ("MaskAnd(q, p, m, all)", np.logical_and),
            ("Or(q, p, m, all)", np.logical_or),
            ("Xor(q, p, m, all)", np.logical_xor),
            ("Not(q, p, m)", lambda p, m: ~p & m),
            ("Not(q, p, CreateMask<T>()); MaskSel(q, p, q, m)", np.equal),
            ("MaskInterleave<T>(p, q, p, m)", lambda p, m: zipped(p, m)[128:]),
            ("DeInterleave<T>(p, q, p, m)", lambda p, m: joined(p, m)[1::2]),
            ("CompareScalar<T, CMPMODE::GE>(q, x, -32768, m)", lambda p, m: m),
        ]
    ),
    (
        "int16",
        "MaskPack<kHigh>(m, m); StoreAlign(out, m)",
        lambda o: bits(joined(o.m & False, o.m)),
    ),
    ("int16", "UnPack<kHigh>(m, m); StoreAlign(out, m)", lambda o: bits(o.m[64:], 4)),
    (
        "int32",
        "StoreAlign(out, CreateMask<T, MaskPattern::M3>())",
        lambda o: bits(np.arange(64) % 3 == 0, 4),
    ),
    (
        "int64",
        "uint32_t left = 40; UpdateMask<T>(left); StoreAlign(out, UpdateMask<T>(left))",
        lambda o: bits(np.arange(32) < 8, 8),
    ),
    (
        "int32",
        "SetVectorMask<T>(5); StoreAlign(out, MoveMask<T>())",
        lambda o: bits(np.arange(256) < 20),
    ),
    (
        "uint16",
        "MaskGenWithRegTensor<T, 3>(p, x); StoreAlign(out, p)",
        lambda o: bits(np.unpackbits(o.x.view("u1")[48:64], bitorder="little").repeat(2)),
    ),
    (
        "uint8",
        "DataCopy<T, MaskDist::DIST_US>(p, in + 16); StoreAlign<T, MaskDist::DIST_PACK>(out, p)",
        lambda o: o.x[16:32],
    ),
    (
        "int32",
        "T* to = out; StoreUnAlign(to, m, u); StoreUnAlign(to, m, u); StoreUnAlignPost(to, u, 0)",
        lambda o: bits(joined(o.m, o.m)),
    ),
]

_OFFSETS = "Duplicate(s, 63); And(s, s, y, all);"
MEMORY = [
    *(
        (dtype, f"LoadAlign<T, LoadDist::DIST_{dist}>(r, in + {at}); put(r)", f)
        for dtype, dist, at, f in [
            ("int16", "BRC_B16", 3, lambda o: o.x[3].repeat(128)),
            ("int32", "BLK", 8, lambda o: np.tile(o.x[8:16], 8)),
            ("int16", "US_B16", 0, lambda o: o.x[:64].repeat(2)),
            ("int8", "DS_B8", 0, lambda o: joined(o.x, o.y)[::2]),
            ("int16", "E2B_B16", 8, lambda o: o.x[8:16].repeat(16)),
            ("int32", "UNPACK_B32", 0, lambda o: o.x[:32].view("u4").astype("u8")),
            ("int8", "UNPACK4_B8", 0, lambda o: o.x[:64].view("u1").astype("u4")),
        ]
    ),
    (
        "int32",
        "DataCopy<T, LoadDist::DIST_DINTLV_B32>(r, s, in);"
        "DataCopy<T, StoreDist::DIST_INTLV_B32>(out, s, r, m)",
        lambda o: joined(o.x, o.y).reshape(-1, 2)[:, ::-1],
    ),
    (
        "int64*2",
        "Not(p, m, all); StoreAlign(out, x, m); StoreAlign(out, y, p)",
        lambda o: where(o.m, o.x, o.y),
    ),
    ("uint8", "StoreAlign<T, StoreDist::DIST_PACK4_B32>(out, x, all)", lambda o: o.x[::4]),
    ("int16", "StoreAlign<T, StoreDist::DIST_FIRST_ELEMENT_B16>(out, x, p)", lambda o: o.x[:1]),
    (
        "int32",
        "for (int i = 0; i < 2; i++) DataCopy<T, kUpdate>(r, in, 8),"
        "DataCopy<T, kUpdate>(out, r, n, all)",
        lambda o: joined(o.x, o.x[8:], o.y[:8]),
    ),
    *(
        (
            "int16",
            f"for (uint16_t i = 0; i < 2; i++) {{ auto at = CreateAddrReg<int32_t>({index}, 64);"
            "LoadAlign(r, in, at); StoreAlign(out, r, at, all); }",
            lambda o: joined(o.x, o.y),
        )
        for index in ("i", "1")
    ),
    (
        "int32",
        "LoadAlign<T, kBlocks>(r, in, 2, CreateMask<T, MaskPattern::H>()); put(r)",
        lambda o: padded(o.x.reshape(8, 8)[::2].ravel(), o.x),
    ),
    (
        "int32",
        "StoreAlign<T, kBlocks, kUpdate>(out, x, 2, 1, all);StoreAlign<T, kBlocks>(out, y, 2, all)",
        lambda o: np.stack([o.x.reshape(8, 8), o.y.reshape(8, 8)], 1),
    ),
    (
        "int64*2",
        "T *from = in + 1, *to = out; DataCopyUnAlignPre(u, from); UnalignReg v;"
        "for (int count : {3, 64, 2}) DataCopyUnAlign(r, u, from, count),"
        "DataCopyUnAlign(to, r, v, count); DataCopyUnAlignPost(to, v, 0)",
        lambda o: joined(o.x, o.y)[1:70],
    ),
    (
        "int8",
        "Load(r, in + 5); Store(out, r, 3); Store(out + 3, r, 40)",
        lambda o: joined(o.x[5:8], o.x[5:45]),
    ),
    (
        "int32",
        "ClearSpr<kAr>(); for (R* from : {&x, &y}) GatherMask<T, kCounted>(r, *from, m),"
        "StoreUnAlign(out + 1, r, u); StoreUnAlignPost(out + 1, u);"
        "Duplicate(r, GetSpr<kAr>()); Store(out, r, 1)",
        lambda o: joined(np.int32(8 * o.m.sum()), o.x[o.m], o.y[o.m]),
    ),
    ("uint16", "Gather(x, x, y); put(x)", lambda o: o.x[o.y % 128]),
    ("uint32", _OFFSETS + "Gather(s, in, s, m); put(s)", lambda o: where(o.m, o.x[o.y & 63])),
    (
        "uint16",
        _OFFSETS + "DataCopyGather(r, (int8_t*)in, s, m); put(r)",
        lambda o: where(o.m, o.x.view("u1")[o.y & 63]).astype("u2"),
    ),
    (
        "uint64*2",
        _OFFSETS + "Gather(r, in, as<uint32_t>(s), m); put(r)",
        lambda o: where(o.m, o.x[o.y % np.uint64(64)]),
    ),
    (
        "uint16",
        "Arange<T, IndexOrder::DECREASE_ORDER>(s, 0); Scatter((int8_t*)out, as<int8_t>(x), s, all)",
        lambda o: o.x.astype("u1")[::-1],
    ),
    (
        "uint32",
        _OFFSETS + "put(r); LocalMemBar<MemType::VEC_STORE, MemType::VEC_STORE>();"
        "Scatter(out, x, s, m)",
        lambda o: scattered(o.r, (o.y & 63)[o.m], o.x[o.m]),
    ),
    (
        "uint32",
        "Duplicate(s, 224); And(s, s, y, all); GatherB(r, in, s, all); put(r)",
        lambda o: o.x.reshape(8, 8)[(o.y[:8] & 224) // 32],
    ),
]

CALLS = [*ARITHMETIC, *REARRANGING, *CASTS, *REDUCTIONS, *MASKS, *MEMORY]

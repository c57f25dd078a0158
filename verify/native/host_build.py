"""How host code is compiled: unoptimized, checked, and behind one precompiled header."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from strideproof.models.ir.dtypes import itemsize
from strideproof.verify.native import coverage, headers, sources
from strideproof.verify.native.lines import STAND_INS
from strideproof.verify.native.toolchain import (
    PACKAGE,
    BuildSpec,
    Built,
    Precompiled,
    build,
    compiler,
)

# The stand-ins are copied into each build, so that builds do not depend on where we are installed.
FORMATS = {
    name: code
    for code, name in {
        **dict(enumerate(("NCHW", "NHWC", "ND", "NC1HWC0", "FRACTAL_Z"))),
        **{12: "NC1HWC0_C04", 13: "FRACTAL_Z_C04", 14: "CHWN", 16: "HWCN", 27: "NDHWC"},
        **{29: "FRACTAL_NZ", 30: "NCDHW", 31: "DHWCN", 32: "NDC1HWC0", 33: "FRACTAL_Z_3D"},
        **{
            25: "C1HWNCoC0",
            34: "FRACTAL_Z_3D_TRANSPOSE",
            35: "NC",
            36: "DHWNC",
            40: "RESERVED",
            47: "NCL",
        },
    }.items()
}
# Dtypes that no array has. A size above 1000 counts bits.
_OTHER_SIZES = {
    **{"DT_COMPLEX32": 4, "DT_COMPLEX64": 8, "DT_COMPLEX128": 16, "DT_HIFLOAT8": 1},
    **{"DT_FLOAT8_E5M2": 1, "DT_FLOAT8_E4M3FN": 1, "DT_FLOAT8_E8M0": 1},
    **{"DT_INT4": 1004, "DT_FLOAT4_E2M1": 1004, "DT_FLOAT4_E1M2": 1004},
    **{"DT_QINT8": 1, "DT_QINT16": 2, "DT_QINT32": 4, "DT_QUINT8": 1, "DT_QUINT16": 2},
}
_HOST_CODES = {
    **{"DT_QINT8": 18, "DT_QINT16": 19, "DT_QINT32": 20, "DT_QUINT8": 21, "DT_QUINT16": 22},
    **{"DT_DUAL_SUB_INT8": 14, "DT_DUAL_SUB_UINT8": 15, "DT_STRING_REF": 24, "DT_DUAL": 25},
    **{"DT_RESOURCE": 23, "DT_VARIANT": 26, "DT_UINT1": 30, "DT_INT2": 31, "DT_UINT2": 32},
}
_ERROR_SUBJECTS = (
    "ARGUMENT CONFIG DTYPE FORMAT LISTSIZE SHAPE SHAPEDIM SHAPESIZE STRIDE TENSORNUM VALUE"
)
_ERROR_CAUSES = "ATTR ATTR_SIZE INPUT INPUT_DTYPE INPUT_FORMAT INPUT_SHAPE INPUT_SHAPESIZE"
_ERROR_LOGS = (
    *("OP_LOGE", "D_OP_LOGE", "OP_LOGE_WITHOUT_REPORT", "REPORT_INNER_ERR_MSG"),
    *(f"OP_LOGE_WITH_INVALID_{cause}" for cause in _ERROR_CAUSES.split()),
    *(
        f"OP_LOGE_FOR_INVALID_{subject}{plural}{reason}"
        for subject in _ERROR_SUBJECTS.split()
        for plural in ("", "S")
        for reason in ("", "_WITH_REASON")
    ),
)
_OTHER_LOGS = ("OP_EVENT", *(f"{d}OP_LOG{level}" for d in ("", "D_") for level in "DIW"))
_FLAGS = (
    *("-O0", "-gdwarf-4", "-g1", "-fvisibility=hidden", "-fpermissive", "-w", "-fmax-errors=3"),
    "-fsanitize=signed-integer-overflow,integer-divide-by-zero,bounds-strict,return",
    *("-ftrack-macro-expansion=0", "-U_FORTIFY_SOURCE", *headers.SEARCH_FLAGS),
)
_WRAPPED = (
    "abort exit __assert_fail _Znwm _ZnwmRKSt9nothrow_t __gxx_personality_v0 "
    "__cxa_guard_acquire __cxa_guard_release __cxa_guard_abort __cxa_atexit"
)
_DRIVER_FLAGS = ("-g0", "-fno-sanitize=all", "-fno-threadsafe-statics")


def build_host(paths: Sequence[Path], flags: Sequence[str]) -> Built:
    header, driver = _shared(compiler().major)
    link = [f"-Wl,--wrap={name}" for name in _WRAPPED.split()]
    units = list(map(str, paths))
    spec = BuildSpec(paths[0].stem, units, ["-x", "c++", *flags], link, {}, header)
    return build(spec, driver, *coverage.parts(flags))


@cache
def _shared(gcc: int) -> tuple[Precompiled, BuildSpec]:
    def copies(folder: Path) -> dict[str, str]:
        files = sorted(path for path in folder.iterdir() if path.suffix in (".h", ".cpp"))
        return {f"{STAND_INS}/{path.name}": path.read_text("utf-8") for path in files}

    generated = {
        **{f"vendor/include/{name}.h": "" for name in headers.HOST},
        "vendor/include/nlohmann/json.hpp": "",  # for where it is named, unused and not installed
        **copies(PACKAGE / "host"),
        f"{STAND_INS}/dtypes.h": _dtypes(),
        f"{STAND_INS}/log_names.h": "".join(
            f"#define {name} {meaning}\n"
            for names, meaning in ((_ERROR_LOGS, "SP_ERROR"), (_OTHER_LOGS, "SP_SILENT"))
            for name in names
        ),
    }
    for file, names in headers.HOST_EXTRAS.items():
        generated |= headers.forwarders(names, f"{STAND_INS}/{file}")
    flags = [*_FLAGS, "-iquote", ".", *["-ftrivial-auto-var-init=pattern"] * (gcc >= 12)]
    header = Precompiled(f'#include "{STAND_INS}/host_api.h"\n', flags, generated)
    own = copies(PACKAGE / "host" / "driver")
    return header, BuildSpec("driver", [f"{STAND_INS}/driver.cpp"], _DRIVER_FLAGS, (), own, header)


def _dtypes() -> str:
    def enum(name: str, codes: dict[str, int]) -> str:
        return f"enum {name} {{ {', '.join(f'{k} = {code}' for k, code in codes.items())} }};\n"

    def lookup(signature: str, results: dict[str, object], otherwise: object) -> str:
        cases = "".join(f"case {key}: return {result};\n" for key, result in results.items())
        return f"inline {signature} {{ switch (v) {{\n{cases}default: return {otherwise}; }} }}\n"

    codes = _HOST_CODES | sources.DT_CODES
    sizes = {name: itemsize(dtype) for dtype, (_, name, _) in sources.C_TYPES.items()}
    return "".join(
        [
            "namespace ge {\n",
            enum("DataType", codes),
            enum("Format", {f"FORMAT_{name}": code for name, code in FORMATS.items()}),
            lookup("int GetSizeByDataType(DataType v)", {**_OTHER_SIZES, **sizes}, -1),
            lookup("const char* sp_dtype_name(DataType v)", {n: f'"{n}"' for n in codes}, '"?"'),
            lookup(
                "const char* sp_format_name(Format v)",
                {f"FORMAT_{name}": f'"{name}"' for name in FORMATS},
                '"?"',
            ),
            "}\n",
            *(f"#define C_{name} {code}\n" for name, code in codes.items()),
            *(f"#define C_FORMAT_{name} {code}\n" for name, code in FORMATS.items()),
        ]
    )

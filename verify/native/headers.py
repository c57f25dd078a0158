"""The vendor's header names. Each becomes a one-line file that leads to the stand-ins."""

from collections.abc import Iterable

_SIMT = (
    "asc_simt asc_fp16 asc_bf16 asc_fp8 common_functions device_functions device_atomic_functions "
    "device_sync_functions device_warp_functions math_functions vector_functions "
    "device_types math_constants cpp/kernel_simt_intf cpp/kernel_simt_math_intf "
    "cpp/kernel_simt_atomic_intf cpp/kernel_simt_cast_intf cpp/kernel_simt_common_intf"
)
_BASIC = (
    "kernel_basic_intf kernel_vec_intf kernel_operator_intf kernel_operator_list_tensor_intf "
    "kernel_common kernel_tensor kernel_tpipe kernel_type kernel_utils kernel_operator_limits_intf"
)
_VECTOR = (
    "binary binary_scalar unary cmpsel duplicate gather gather_mask scatter reduce transpose "
    "vconv brcb createvecindex ternary_scalar"
)
_ROUTINES = (
    "sort/sort sort/topk reduce/reduce reduce/sum reduce/mean pad/broadcast index/arithprogression "
    "math/cumsum math/floor math/ceil math/fmod math/power math/clamp math/xor math/sign math/where"
)
_REGISTERS = ",datacopy_,maskreg_,gather_mask_,vec_binary_,vec_vconv_"
_TEMPLATE_KEYS = "ascendc/host_api/tiling/template_argument"

KERNEL = (
    *(f"simt_api/{name}" for name in _SIMT.split()),
    *(f"{folder}{name}" for name in _BASIC.split() for folder in ("", "basic_api/")),
    *(
        f"{folder}reg_compute/kernel_reg_compute_{name}intf"
        for name in _REGISTERS.split(",")
        for folder in ("", "basic_api/")
    ),
    "micro_api/kernel_micro_intf",
    "c_api/asc_simd",
    "kernel_tiling/kernel_tiling",
    "platform/platform_info",
    *(
        f"{folder}kernel_operator_vec_{name}_intf"
        for name in _VECTOR.split()
        for folder in ("", "basic_api/")
    ),
    *(f"{folder}/{name}" for name in _ROUTINES.split() for folder in ("adv_api", "lib")),
    "adv_api/kernel_api",
    "lib/matmul_intf",  # for kernels that include it and never use the cube core
    "utils/std/algorithm",
    "utils/std/cmath",
    "op_kernel/load_store_utils",
    "op_kernel/math_util",
    "op_kernel/platform_util",
    "../inc/kernel_utils",
    "../inc/platform",
    _TEMPLATE_KEYS,
)

_RUNTIME = (
    "tiling_context tiling_parse_context tiling_data kernel_context kernel_run_context shape "
    "storage_shape storage_format tensor stride range runtime_attrs continuous_vector "
    "infer_shape_context infer_shape_range_context infer_datatype_context extended_kernel_context"
)
_HOST_LIBRARY = (
    "util/math_util util/platform_util util/shape_util util/const_util util/fp16 "
    "infershape_elewise_util infershape_broadcast_util infershape_reduce_util tiling_base_util"
)
_HOST_FOLDERS = {
    ("", "op_host/", "op_common/op_host/"): _HOST_LIBRARY,
    ("runtime/", "exe_graph/runtime/"): _RUNTIME,
    (
        "register/",
    ): "op_def op_def_registry op_impl_registry op_impl_kernel_registry tilingdata_base",
    ("platform/",): "platform_info platform_info_def platform_infos_def platform_ascendc soc_spec",
    ("tiling/",): "tiling_api platform/platform_ascendc",
    ("graph/",): "types operator tensor ge_error_codes ascend_string utils/type_utils",
    ("", "op_common/"): (
        "log/log log/error_code atvoss/broadcast/broadcast_tiling atvoss/elewise/elewise_tiling"
    ),
    ("",): f"securec base/err_msg kernel_tiling/kernel_tiling {_TEMPLATE_KEYS}",
}
HOST = tuple(
    folder + name
    for folders, names in _HOST_FOLDERS.items()
    for folder in folders
    for name in names.split()
)

# These lead to a stand-in of their own.
_REDUCTIONS = (
    "reduce/reduce_tiling reduce/reduce_tiling_data reduce/reduce_tiling_key_decl "
    "reduce/reduce_operator util/dag util/elems util/placeholder util/vec"
)
HOST_EXTRAS = {
    "prototype.h": ["graph/operator_reg"],
    "reduction.h": [f"{top}atvoss/{n}" for top in ("", "op_common/") for n in _REDUCTIONS.split()],
}

# Searched after the user's folders, so that a project's own header of the same name wins.
SEARCH_FLAGS = ("-idirafter", "vendor/include")


def forwarders(names: Iterable[str], target: str) -> dict[str, str]:
    return {f"vendor/include/{name}.h": f'#include "{target}"\n' for name in names}

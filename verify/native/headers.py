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
    "kernel_common kernel_tensor kernel_tpipe kernel_type kernel_utils"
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
    "adv_api/sort/sort",
    "op_kernel/math_util",
    "op_kernel/platform_util",
    "../inc/kernel_utils",
    "../inc/platform",
    _TEMPLATE_KEYS,
)

_UTILITIES = ("util", "op_host/util", "op_common/op_host/util")
HOST = (
    *(f"{folder}/{name}_util" for folder in _UTILITIES for name in ("math", "platform", "shape")),
    *(
        f"exe_graph/runtime/{name}"
        for name in ("tiling_context", "tiling_parse_context", "kernel_run_context", "shape")
    ),
    *(f"register/{name}" for name in ("op_def_registry", "op_impl_registry", "tilingdata_base")),
    *(
        f"platform/{name}"
        for name in ("platform_info", "platform_infos_def", "platform_ascendc", "soc_spec")
    ),
    "tiling/tiling_api",
    "tiling/platform/platform_ascendc",
    "graph/types",
    "graph/utils/type_utils",
    "log/log",
    "op_common/log/log",
    "atvoss/broadcast/broadcast_tiling",
    "op_common/atvoss/reduce/reduce_tiling",
    _TEMPLATE_KEYS,
)

# Searched after the user's folders, so that a project's own header of the same name wins.
SEARCH_FLAGS = ("-idirafter", "vendor/include")


def forwarders(names: Iterable[str], target: str) -> dict[str, str]:
    return {f"vendor/include/{name}.h": f'#include "{target}"\n' for name in names}

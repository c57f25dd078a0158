set(UNITS "ascend910b" "ascend950")  # add_kernel_sources(KERNEL_SRC wrong.cpp)
add_modules_sources(OPTYPE probe COMPUTE_UNIT ${UNITS} TILING_DIR arch22 arch35 DEPENDENCIES shared)
add_kernel_sources(COMPUTE_UNITS ascend950 AUTO_SYNC false)

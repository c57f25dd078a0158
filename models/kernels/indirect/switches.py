"""The upstream defects of the IndirectLoad templates. Those marked "ran" showed on a CPU."""

from typing import Literal

from strideproof.models.kernels.protocol import Switch

_GATHER = "gather_elements"


def _fixed(
    code: str, name: str, target: str, found_by: Literal["fuzz"] | None, summary: str
) -> Switch:
    return Switch(name, code, target, None, found_by, summary, fixed_upstream=True)


SWITCHES = (
    _fixed(
        *("F0", "simt_reread_at_output", "simt", "fuzz"),
        "An index Load that is used again after the gather is read at the output position",
    ),
    _fixed(
        *("F1", "simd_no_repack", "simd", "fuzz"),
        "The strided kernel leaves its result packed, while the reduce reads padded rows",
    ),
    _fixed(
        *("F2", "simt_no_zero_gap", "simt", None),
        "A broadcast operand with both a zero stride and a gap is declined",
    ),
    _fixed(
        *("F3", "stop_at_fork", "simd", "fuzz"),
        "The search for the reduce ends at a fork: SIMD skips its reduce rule, and SIMT declines",
    ),
    _fixed(
        *("F4", "simt_no_runtime_scalar", "simt", None),
        "Scalar code cannot take a run-time scalar",
    ),
    _fixed(
        *("F5", "dynamic_never_compact", "simd", "fuzz"),
        "A symbolic view is never compact, so its Broadcast and its source disagree on layout; "
        "the model reads the source through the expanded view",
    ),
    _fixed(
        *("F6", "any_op_after_reduce", "simd", "fuzz"),
        "What follows a reduce is not checked; the outcome upstream is unknown, "
        "and the model drops all but Casts",
    ),
    _fixed(
        *("L1", "simt_one_destination", "simt", "fuzz"),
        "A launch has one destination, so a branch off the main chain gets no gathered values",
    ),
    _fixed(
        *("L2", "simt_side_load_at_output", "simt", "fuzz"),
        "A side input is read at the output position, whatever its strides",
    ),
    _fixed(
        *("L3", "simt_one_index_offset", "simt", "fuzz"),
        "All Loads of the index chain are read at one offset",
    ),
    _fixed(
        *("L4", "simt_drops_index_users", "simt", "fuzz"),
        "Other users of the index chain are dropped, which leaves their outputs unwritten",
    ),
    _fixed(
        *("L5", "simd_dense_ignores_padding", "simd", "fuzz"),
        "The dense and gather-API kernels ignore the padding of the result's rows",
    ),
    _fixed(
        *("L6", "simd_aligns_gapped_operand", "simd", "fuzz"),
        "Ahead of a reduce, a gapped operand is written packed but read as aligned",
    ),
    _fixed(
        *("L7", "sk_expands_broadcast", "sk", "fuzz"),
        "A broadcast strided operand is taken as expanded when SK fills its workspace; "
        "the model writes it there row-major",
    ),
    Switch(
        *("simt_offsets_to_2_32", "S1", "simt", _GATHER, "prove"),
        "Suspected: uint32 offsets reach 2^32 - 1, but division by multiplication and the int32 "
        "core start wrap from 2^31",
    ),
    Switch(
        *("simd_gather_api_clobbers_index", "S2", "simd", None, "fuzz"),
        "Suspected: the gather API writes its offsets over an index that another op still needs",
    ),
    Switch(
        *("simd_index_load_stalls", "S3", "simd", _GATHER, "fuzz"),
        "With 16-bit values and an int32 index on the last axis, only a row's first 64 indices "
        "are ever loaded",
        evidence="ran",
    ),
    Switch(
        *("simd_keeps_last_piece", "S4", "simd", None, "fuzz"),
        "From a window of over 65,536 16-bit values, all that lie before the last piece come out 0",
        evidence="ran",
    ),
    Switch(
        *("raw_negative_index", "N1", "simd", _GATHER, "fuzz"),
        "No template wraps a negative index, though the op declares support for it",
    ),
)

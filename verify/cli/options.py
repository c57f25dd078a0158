"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
AllReasons = Annotated[
    bool, Option("--all-reasons", help="List every reason to skip or decline, and in full.")
]
Op = Annotated[
    str | None,
    Option(
        "--op",
        metavar="OP",
        help="Only this op; FILE.py:NAME for your own. A function then takes its arguments.",
    ),
]
OwnOp = Annotated[
    str | None, Option("--op", metavar="FILE.py:NAME", help="Load this op of your own.")
]
OpFiles = Annotated[
    list[str] | None,
    Option(
        "--op-file", metavar="FILE.py", help="Load the ops that this file declares. Repeatable."
    ),
]
Faults = Annotated[
    list[str] | None,
    Option("--fault", metavar="NAME", help="Switch a known defect on in the models. Repeatable."),
]
Rtol = Annotated[
    float | None, Option("--rtol", min=0, help="Widen the error bound by this part of each value.")
]
Atol = Annotated[float | None, Option("--atol", min=0, help="Widen the error bound by this much.")]
InPlace = Annotated[
    bool | None,
    Option("--in-place", help="The target leaves its result in the operand that the op writes."),
]
OutOfRange = Annotated[
    str | None,
    Option(
        "--out-of-range",
        metavar="WAY",
        help="What the target does with such an index: raise, skip or clamp.",
    ),
]
NegativeOutOfRange = Annotated[
    bool | None,
    Option(
        "--negative-out-of-range",
        help="The target does that to a negative index too, and wraps none.",
    ),
]
AccumulatesFloat32 = Annotated[
    bool | None,
    Option(
        "--accumulates-float32",
        help="It adds narrower floats in float32, which tightens the bound.",
    ),
]
FreshResult = Annotated[
    bool | None,
    Option(
        "--fresh-result",
        help="A result is no view of an input, and has the reference's strides.",
    ),
]

# `targets`, and the flag of each field of `TargetOptions`.
_TARGET_FLAGS: dict[str, Any] = {
    "targets": Annotated[
        list[str] | None,
        Option(
            "--target",
            metavar="TARGET",
            help="simd, simt, sk, torch, inductor, onnxruntime, FILE.py:FUNC, MODULE:FUNC, "
            "either of those after torch: or triton:, ascend:DIR, or "
            "exec:COMMAND. Repeatable. Default: the built-in models.",
        ),
    ],
    "op": Op,
    "faults": Faults,
    "device": Annotated[
        str | None, Option("--device", metavar="NAME", help="Where torch runs: cpu, cuda or npu.")
    ],
    "timeout_s": Annotated[
        float | None,
        Option("--timeout", metavar="SECONDS", help="A case that takes a target longer is a hang."),
    ],
    "op_files": OpFiles,
    "in_place": InPlace,
    "out_of_range": OutOfRange,
    "negative_out_of_range": NegativeOutOfRange,
    "accumulates_float32": AccumulatesFloat32,
    "fresh_result": FreshResult,
    "huge": Annotated[
        bool | None,
        Option(
            "--huge/--no-huge",
            help="Also run every case on tensors of over 2^31 elements, or none. "
            "Default: some cases of a search on a native or Triton target.",
        ),
    ],
    "chip": Annotated[
        str | None,
        Option(
            "--chip",
            metavar="NAME",
            help="For ascend:DIR: ascend950 or ascend910b. Default: the newest that it supports.",
        ),
    ],
}
Targeting = dict[str, Any]  # those of these flags that were given


def load_ops(op: str | None, files: list[str] | None) -> str | None:
    """For a command that reads cases: load the ops of its flags and of the project's settings.

    Returns the plain name of `op`.
    """
    from strideproof.verify import config

    loaded = config.load(overrides={"op_files": files}, op=op, flags={"op": "--op"})
    return op and loaded.op


def with_target_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Turn the command's keyword parameter `targeting` into all of these flags."""

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {key: arguments.pop(key, None) for key in _TARGET_FLAGS}
        given = {
            key: value
            for key, value in given.items()
            if value not in (None, [], ()) and (value is not False or key == "huge")
        }
        if "op_files" in given:
            from strideproof.verify import user_code

            user_code.load_ops(given["op_files"])
        command(**arguments, targeting=given)

    flags = [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for key, annotation in _TARGET_FLAGS.items()
    ]
    signature = inspect.signature(command)
    parameters = [
        new
        for one in signature.parameters.values()
        for new in (flags if one.name == "targeting" else [one])
    ]
    with_flags.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {one.name: one.annotation for one in parameters}
    return with_flags

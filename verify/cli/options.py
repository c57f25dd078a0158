"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Op = Annotated[
    str | None,
    Option("--op", metavar="OP", help="Only this op. A Python target then takes its arguments."),
]
Faults = Annotated[
    list[str] | None,
    Option("--fault", metavar="NAME", help="Switch a known defect on in the models. Repeatable."),
]
Rtol = Annotated[
    float | None, Option("--rtol", min=0, help="Widen the error bound by this part of each value.")
]
Atol = Annotated[float | None, Option("--atol", min=0, help="Widen the error bound by this much.")]

# `targets`, and the flag of each field of `TargetOptions`.
_TARGET_FLAGS: dict[str, Any] = {
    "targets": Annotated[
        list[str] | None,
        Option(
            "--target",
            metavar="TARGET",
            help="simd, simt, sk, torch, inductor, onnxruntime, FILE.py:FUNC, MODULE:FUNC or "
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
}
Targeting = dict[str, Any]  # those of these flags that were given


def with_target_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Turn the command's keyword parameter `targeting` into all of these flags."""

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {key: arguments.pop(key, None) for key in _TARGET_FLAGS}
        command(**arguments, targeting={k: v for k, v in given.items() if v not in (None, [], ())})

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

"""The lines of a script that call `graph`, and judge it as `check` does."""

from collections.abc import Iterator, Mapping

from strideproof.models.ir.ops import BUILT_IN_OPS
from strideproof.verify import oracle
from strideproof.verify.emit import numpy_source
from strideproof.verify.formats.writing.export import answers, collisions
from strideproof.verify.formats.writing.script.inputs import MOST_INLINE, ScriptLists
from strideproof.verify.formats.writing.script.setting import ScriptSetting
from strideproof.verify.oracle.promises import NO_PROMISES


def must_raise(setting: ScriptSetting, error: oracle.MustRaise) -> Iterator[str]:
    """A refusal to run, a failure to compile and a native kernel's finding are no such error."""
    no_answer = 'type(error).__name__ in ("NotImplementedError", "Finding")'
    if setting.compiled:
        no_answer = "isinstance(error, torch._dynamo.exc.TorchDynamoException)"
    message = f"mismatch: {error}, and it gave a result where it promised to raise"
    yield f"try:\n    graph({setting.arguments})"
    yield f"except Exception as error:\n    if {no_answer}:\n        raise"
    yield f"else:\n    raise AssertionError({message!a})"


def must_give(
    setting: ScriptSetting, expected: Mapping[str, oracle.Expected], lists: ScriptLists
) -> Iterator[str]:
    yield from _call(setting)
    inputs, defined = setting.arguments, False
    for at, (name, one) in enumerate(expected.items()):
        if name in setting.fresh:
            own = f", got[{at}]" + ".contiguous()" * bool(setting.module)
            right = f", eager({inputs})[{at}]" if setting.compiled else own
            yield f"check_fresh({name!a}, got[{at}], [{inputs}]{right * setting.on_torch})"
        if one.value.size > MOST_INLINE and _numpy_is_exact(setting, one):
            yield from [numpy_source.source(setting.case, "reference")] * (not defined)
            want, defined = f"reference({inputs})[{at}].reshape(-1).tolist()", True
        else:
            want = lists.code(answers(one))
        got = f"got[{at}]" if setting.on_torch else f"np.asarray(got[{at}])"
        if setting.module and not setting.on_torch:  # a list will not do
            got = f"got[{at}].__array__()"
        yield f"check({name!a}, {got}, {one.dtype!r}, {list(one.value.shape)}, {want})"


def _call(setting: ScriptSetting) -> Iterator[str]:
    """A view that was written to is put back, so that any change which remains lies outside it."""
    copy = "clone" if setting.on_torch else "copy"
    outputs = setting.case.outputs
    written = {outputs.index(out): setting.codes[name] for out, name in setting.updated.items()}
    yield from (f"was_{x} = {x}.{copy}()" for x in written.values())
    yield (
        f"got = list(graph({setting.arguments}))"
        if written
        else f"got = graph({setting.arguments})"
    )
    for at, x in written.items():
        yield f"got[{at}] = {x}.{copy}()"
        yield f"{x}.copy_(was_{x})" if setting.on_torch else f"{x}[...] = was_{x}"
    if setting.runs_target:
        if setting.on_torch and setting.off_the_cpu:
            yield "for host, copy in copies:\n    host.copy_(copy)"
        beside = "outside a written view" if written else "beside an input"
        yield (
            "assert all(now.tobytes() == was for now, was in watched), "
            f'"input_modified, or a write {beside}"'
        )


def _numpy_is_exact(setting: ScriptSetting, expected: oracle.Expected) -> bool:
    """Whether a long answer can be worked out in the script, apart from what it tests."""
    return (
        bool(setting.module)
        and not setting.on_torch
        and setting.export.spec.promises == NO_PROMISES
        and all(node.op in BUILT_IN_OPS for node in setting.case.nodes)
        and not expected.is_complex
        and expected.low is None
        and expected.unsure is None
        and not collisions(expected)
    )

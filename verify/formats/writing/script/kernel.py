"""The part of a script that defines `graph`, from the inputs in order to the outputs in order."""

import re
from dataclasses import replace
from pathlib import Path

from strideproof.models.ir.casewriter import to_document
from strideproof.models.ir.ops import BUILT_IN_OPS
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.textfile import read_text
from strideproof.verify.emit import numpy_source, torch_source
from strideproof.verify.formats.writing.script import snippets
from strideproof.verify.formats.writing.script.setting import ScriptSetting
from strideproof.verify.formats.writing.script.tensor_call import tensor_call
from strideproof.verify.oracle.promises import NO_PROMISES
from strideproof.verify.targets import pytorch
from strideproof.verify.targets.abilities import abilities, split_prefix

_IMPORTED = re.compile(r"^\s*(?:from|import) strideproof(\.ops\b| import ops\s*$)?", re.M)


def graph_code(setting: ScriptSetting, must_raise: bool) -> str:
    if setting.module:
        device = "".join(f"{line}\n" for line in _device(setting) if setting.on_torch)
        return f"{device}{_load(setting)}\n\n\n{_call(setting, must_raise)}"
    return _on_torch(setting) if setting.runs_target else _in_its_stead(setting)


def _in_its_stead(setting: ScriptSetting) -> str:
    """For a target that a script cannot hold: the op as it is spelled, or a place for a kernel."""
    case, target = setting.case, setting.export.target
    language, cannot = "PyTorch" if setting.on_torch else "NumPy", ""
    if target:
        what = f"the built-in model {target}" if abilities(target).is_model else target
        instead = " (--to torch can)" * abilities(target).tensors
        cannot = f"this script cannot hold {what}{instead}; "
    try:
        if setting.export.spec.promises != NO_PROMISES:
            raise Declined(f"{language} does not make the same promises")
        code = torch_source.source(case) if setting.on_torch else numpy_source.source(case, "graph")
    except Declined as declined:
        setting.made.notes.append(f"{cannot}{declined}, so put your kernel in graph()")
        wanted = f"call your kernel here, and return a tuple of its {len(case.outputs)} results"
        return f"def graph({setting.arguments}):\n    raise NotImplementedError({wanted!r})\n"
    if target:
        setting.made.notes.append(f"{cannot}it runs {language}, so put your kernel in graph()")
    return code


def _device(setting: ScriptSetting) -> list[str]:
    spec = setting.export.spec
    if abilities(spec.text).launches:
        setting.made.notes.append(
            "the script runs the kernels on a GPU, or else in Triton's interpreter, and checks "
            "no access"
        )
        return [snippets.TRITON_DEVICE.strip()]
    plugin = pytorch.PLUGINS.get(spec.device.partition(":")[0])
    lines = [f"import {plugin}"] * bool(plugin) + [f"DEVICE = {spec.device!a}"]
    return lines + [f"torch.set_num_threads({spec.threads})"] * bool(spec.threads)


def _on_torch(setting: ScriptSetting) -> str:
    spec = setting.export.spec
    lines = [pytorch.describe(spec, setting.export.case)[1].source, "", *_device(setting)]
    if setting.compiled:
        lines += [f"torch._dynamo.config.{flag} = True" for flag in pytorch.DYNAMO_FLAGS]
        lines += ["eager = graph"] * bool(setting.fresh)
        lines += ["graph = torch.compile(graph, fullgraph=True, dynamic=False)"]
    return "\n".join(lines)


def _load(setting: ScriptSetting) -> str:
    target, where = split_prefix(setting.export.spec.text)[1], setting.module
    is_file = where.endswith(".py")
    first, *rest = target.rpartition(":")[2].split(".")
    load = f"runpy.run_path({where!a})[{first!a}]"
    for attribute in rest:
        load = f"getattr({load}, {attribute!a})"
    load = load if is_file else f"pkgutil.resolve_name({target!a})"
    imports = _IMPORTED.findall(read_text(where)) if Path(where).is_file() else []
    if not all(imports):
        setting.made.notes.append(
            f"{where} uses strideproof, as a native adapter does, so the script needs it"
        )
    declares = any(imports) or any(node.op not in BUILT_IN_OPS for node in setting.case.nodes)
    stand_in = snippets.STAND_IN.lstrip() * (declares and all(imports))
    folder = str(Path(where).parent) if is_file else "."
    return f"{stand_in}sys.path.insert(0, {folder!a})\nkernel = {load}"


def _call(setting: ScriptSetting, must_raise: bool) -> str:
    """`graph` as a call of the user's function, in the form that the target takes."""
    case, codes, named = setting.case, setting.codes, setting.export.op
    left = {out: codes[name] for out, name in setting.updated.items()}
    lines = [f"def graph({setting.arguments}):"]
    if (node := case.only_node) is None or named is None:
        setting.made.notes.append("the function gets the case as a plain dict, without its data")
        document = to_document(replace(case, finding=None, expect={}, title=None, origin=None))
        for tensor in document["inputs"].values():
            tensor.pop("data", None)
        lines.append(f"case = {document!a}")
        inputs = ", ".join(f"{name!a}: {code}" for name, code in codes.items())
        call = f"kernel(case, {{{inputs}}})"
        results = [left.get(name, f"made[{name!a}]") for name in case.outputs]
    else:
        arguments = ["None" if arg is None else codes[arg] for arg in node.places]
        pairs = {key: f"{key}={value!a}" for key, value in node.attrs.items()}
        implied = [pairs.pop(key) for key in named.alias.fixed if key in pairs]
        arguments += [*pairs.values(), *[f"**taken({', '.join(implied)})"] * bool(implied)]
        call, owed = f"kernel({', '.join(arguments)})", len(node.outs) - len(left)
        call = tensor_call(setting, node) if setting.on_torch else call
        results = [*left.values(), *["made"] * owed]
        if owed and len(node.outs) > 1 and not must_raise:
            counts = sorted({owed, len(node.outs)})
            lines += [
                f"made = {call}",
                "made = made if isinstance(made, (tuple, list)) else [made] * (made is not None)",
                f'assert len(made) in {counts}, f"mismatch: it returned {{len(made)}} results"',
                f"return ({', '.join([*left.values(), f'*made[-{owed}:]'])},)",
            ]
            return "\n    ".join(lines) + "\n"
    lines.append(f"made = {call}" if len(left) < len(results) and not must_raise else call)
    lines += [f"return ({', '.join(results)},)"] * (not must_raise)
    return "\n    ".join(lines) + "\n"

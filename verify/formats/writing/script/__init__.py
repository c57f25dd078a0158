"""A repro as a short script or test, on NumPy or PyTorch.

Names and titles from a case reach the code only through `ascii`, as string literals.
"""

import json
import re
import textwrap

from strideproof.models.ir.case import Record
from strideproof.models.ir.dtypes import COMPLEX
from strideproof.verify import oracle
from strideproof.verify.formats.writing.export import Export, Files, Rerun
from strideproof.verify.formats.writing.script import checks, grown, snippets
from strideproof.verify.formats.writing.script.inputs import ScriptLists, input_lines
from strideproof.verify.formats.writing.script.kernel import graph_code
from strideproof.verify.formats.writing.script.setting import ScriptSetting
from strideproof.verify.targets import conditions
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.call_context import COMPILE_TIMEOUT_S
from strideproof.verify.targets.protocol import DEFAULT_TIMEOUT_S, TargetSpec

_STANDARD_MODULES = (
    *("contextlib", "ctypes", "faulthandler", "importlib.util", "inspect", "mmap", "os", "pkgutil"),
    *("runpy", "sys", "unittest.mock"),
)
_RUN_SCRIPT = "import runpy, sys; runpy.run_path(sys.argv[1])"
_RUN_TEST = (
    "import runpy, sys; "
    "[test() for name, test in runpy.run_path(sys.argv[1]).items() if name.startswith('test_')]"
)


def numpy_script(export: Export) -> Files:
    return _files(ScriptSetting.of(export, on_torch=False), as_test=False)


def torch_script(export: Export) -> Files:
    return _files(ScriptSetting.of(export, on_torch=True), as_test=False)


def pytest_module(export: Export) -> Files:
    return _files(
        ScriptSetting.of(export, "torch" in abilities(export.spec.text).packages), as_test=True
    )


def _files(setting: ScriptSetting, as_test: bool) -> Files:
    export, made, lists = setting.export, setting.made, ScriptLists()
    if grown.is_grown(export):
        made.notes.append(grown.NOTE)
        made.rerun = Rerun(_RUN_TEST if as_test else _RUN_SCRIPT, setting.module or "strideproof")
        about = "\n".join([*map(ascii, _about(export)), grown.IMPORTS])
        made.contents[export.out] = f"{about}\n\n\n{_ended(export, grown.body(export), as_test)}"
        return made
    steps = [input_lines(setting, name, lists) for name in setting.case.inputs]
    owed = export.owed()
    if isinstance(owed, oracle.MustRaise):
        kernel = graph_code(setting, must_raise=True)
        steps += checks.must_raise(setting, owed)
    else:
        kernel = graph_code(setting, must_raise=False)
        steps += checks.must_give(setting, owed, lists)
    if setting.runs_target:
        steps = _on_both_sides(setting, steps)
        made.rerun = Rerun(_RUN_TEST if as_test else _RUN_SCRIPT, setting.module or "torch")
    if lists.long:
        beside = export.out.with_name(export.out.name + ".data.json")
        made.contents[beside] = json.dumps(lists.long)
        made.notes.append(f"the longer lists do not fit a script; keep {beside} beside it")
        steps.insert(0, 'with open(__file__ + ".data.json") as file:\n    lists = json.load(file)')
    body = "\n".join(steps) + "\n"
    helpers = _helpers(setting, kernel + body)
    head = [*map(ascii, _about(export)), *_imports(setting, "\n".join([*helpers, kernel, body]))]
    parts = ["\n".join(head), *helpers, kernel, _ended(export, body, as_test)]
    script = "\n\n\n".join(part.strip("\n") for part in parts) + "\n"
    made.contents = {export.out: script, **made.contents}
    return made


def _ended(export: Export, body: str, as_test: bool) -> str:
    if not as_test:
        return body + 'print("ok")\n'
    words = re.sub(r"[^a-z0-9]+", "_", (export.case.title or "").lower())[:50].strip("_")
    return f"def test_{words or 'repro'}():\n{textwrap.indent(body, '    ')}"


def _about(export: Export) -> list[str]:
    record = export.case.finding or Record()
    failure = record.kind and f"{record.kind} in {record.target}: {record.message}"
    text = ". ".join(filter(None, [export.case.title, failure]))[:400]
    return [text] * bool(text)


def _helpers(setting: ScriptSetting, code: str) -> list[str]:
    has_complex = any(setting.case.types[name].dtype in COMPLEX for name in setting.case.outputs)
    used = {
        snippets.VIEW: "= view(" in code,
        snippets.GUARDED: setting.runs_target,
        snippets.AS_TORCH: setting.runs_target and setting.on_torch,
        snippets.FILL: "= fill(" in code,
        snippets.CALL: bool(setting.module) and setting.on_torch,
        snippets.WRAPPED: "wrapped(x" in code,
        snippets.TAKEN: "**taken(" in code,
        snippets.TORCH_FRESH if setting.on_torch else snippets.FRESH: "check_fresh(" in code,
        snippets.COMPLEX_CHECK if has_complex else snippets.CHECK: "check(" in code,
    }
    return [text for text in used if used[text]]


def _imports(setting: ScriptSetting, code: str) -> list[str]:
    standard = [name for name in _STANDARD_MODULES if re.search(rf"\b{name}\.", code)]
    lines = ["import json"] * ("json.load(" in code) + [f"import {', '.join(standard)}"] * bool(
        standard
    )
    if setting.runs_target and (threads := setting.export.spec.threads):
        # Libraries read these as they are imported.
        variables = conditions.environment(TargetSpec("", threads=threads))
        lines += ["import os"] * ("os" not in standard) + [f"os.environ.update({variables!a})"]
    libraries = {
        "import numpy as np": "np." in code,
        "import torch": setting.on_torch,
        "import ml_dtypes": "ml_dtypes." in code,
    }
    return lines + [line for line, used in libraries.items() if used]


def _on_both_sides(setting: ScriptSetting, steps: list[str]) -> list[str]:
    if (setting.export.case.finding or Record()).kind == "hang":
        limit_s = COMPILE_TIMEOUT_S if setting.compiled else DEFAULT_TIMEOUT_S
        alarm = f"faulthandler.dump_traceback_later({limit_s:g}, exit=True, file=sys.__stderr__)"
        steps = [alarm, *steps, "faulthandler.cancel_dump_traceback_later()"]
    return ['for side in ("end", "start"):', textwrap.indent("\n".join(steps), "    ")]

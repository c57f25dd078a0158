"""Writes the pages that are derived from the code. Run it as `make docs`."""

import json
import sys
from inspect import cleandoc
from pathlib import Path

from strideproof.models.catalog import SWITCHES
from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.form.attributes import Attribute
from strideproof.models.ir.form.operands import Operand
from strideproof.models.ir.json_schema import json_schema
from strideproof.models.ir.ops import INDEXED_OPS, indexed_op
from strideproof.models.kernels.protocol import Switch
from strideproof.verify.formats.claims import entries

DOCS = Path(__file__).parent

_INTRO = """\
# Fault switches

<!-- Generated from the table of switches by `make docs`. -->

The built-in models have the repaired behaviour. `--fault NAME`, or `--fault CODE`, switches one
known upstream defect back on. *Ran* means that upstream's source showed the defect on a CPU:
unmodified, or for S3 and S4 [transcribed](models-templates.md#compared-with-upstreams-kernels).
*Read* means that it follows from reading that source. None was observed on Ascend hardware.

```console
$ strideproof faults
$ strideproof check corpus/faults/simd_no_repack.json --fault F1    # exits 1
```
"""
_OPS_INTRO = """\
# The indexed ops

<!-- Generated from the ops' declarations by `make docs`. -->

[ops.md](ops.md) explains the patterns and the kinds of operand. Of an attribute's values, the first
is the default. `--op` also takes an op's other names, which may fix an attribute or narrow the
domain; a case file has the op's own name.
"""
_SECTIONS = {
    "fuzz": "## Found by fuzzing\n\nEach repro fails with its switch on and passes with it off. "
    "F3 and F6 skip a legality rule, so without them the model declines the repro.",
    "prove": "## Found by proof\n\nThese need over a million elements. `strideproof prove` refutes "
    "the faulty rule and gives the sizes.",
    None: "## Only a decline\n\nThese cost a fusion and never a wrong value.",
}

_FORMATS = {"ttk": "TTK", "atk": "ATK", "pypto": "PyPTO", "onnx": "ONNX", "aten": "ATen"}


def _repro(switch: Switch) -> str:
    path = Path("..", "corpus", "faults", f"{switch.name}.json")
    case = read_case(DOCS / path)
    shapes = " ".join(f"`{list(map(int, one.shape))}`" for one in case.inputs.values())
    kind = case.finding.kind if case.finding else ""
    return f"[{', '.join(node.op for node in case.nodes)}]({path.as_posix()}) on {shapes}: {kind}"


def faults_page() -> str:
    lines = [_INTRO]
    for found_by, heading in _SECTIONS.items():
        columns = ["switch", "code", "model", "defect", *["smallest repro"] * (found_by == "fuzz")]
        lines += [heading, "", f"| {' | '.join(columns)} |", "|" + " --- |" * len(columns)]
        for one in (switch for switch in SWITCHES if switch.found_by == found_by):
            cells = [f"`{one.name}`", one.code, one.target, one.description.replace("|", "\\|")]
            lines.append(f"| {' | '.join(cells + ([_repro(one)] if found_by == 'fuzz' else []))} |")
        lines.append("")
    return "\n".join(lines)


def _operand(role: str, operand: Operand) -> str:
    kind = type(operand).__name__
    notes = [kind.lower()] * (kind != "Data") + ["optional"] * operand.optional
    notes += ["written"] * getattr(operand, "written", False)
    notes += [
        f"into `{operand.limit}`" if "into" in vars(operand) else f"within `{operand.limit}`"
    ] * bool(operand.limit)
    notes += [
        word for word in ("wraps", "unique", "sorted", "variadic") if getattr(operand, word, 0)
    ]
    return f"{role} `{operand.pattern or '()'}`" + f" ({', '.join(notes)})" * bool(notes)


def _attribute(name: str, attribute: Attribute) -> str:
    options = getattr(attribute, "options", ())
    return name + f" ({', '.join(map(json.dumps, options))})".replace('"', "") * bool(options)


def ops_page() -> str:
    lines = [_OPS_INTRO]
    for name in INDEXED_OPS:
        op, signature = indexed_op(name), indexed_op(name).signature
        results = [*op.written, *(f"`{one.pattern}`" for one in signature.returns)]
        forms = [word for word, one in (("PyTorch", op.torch), ("ONNX", op.onnx)) if one]
        rows = {
            "Operands": [_operand(*pair) for pair in signature.operands.items()],
            "Attributes": [_attribute(*pair) for pair in op.attrs.items()],
            "Results": results,
            "Spelled in": ["NumPy", *forms],
            "Other names": [f"`{alias}`" for alias in op.aliases],
            "Imported from": [
                f"{title} " + ", ".join(f"`{one}`" for one in known)
                for form, title in _FORMATS.items()
                if (known := dict.fromkeys(word for word, _ in entries(op, form) if word != name))
            ],
        }
        lines += [f"## {name}", "", cleandoc(sys.modules[op.reference.__module__].__doc__), ""]
        lines += [f"- {key}: {'; '.join(items)}" for key, items in rows.items() if items] + [""]
    return "\n".join(lines)


def pages() -> dict[Path, str]:
    return {
        DOCS / "faults.md": faults_page(),
        DOCS / "indexed-ops.md": ops_page(),
        DOCS / "case.schema.json": json.dumps(json_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")

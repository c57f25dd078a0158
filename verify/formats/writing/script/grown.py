"""A repro of a failure on huge tensors. It runs `check`, since only that keeps them sparse."""

from dataclasses import replace

from strideproof.models.ir.casewriter import dumps
from strideproof.verify.formats.writing.export import Export
from strideproof.verify.targets.resolve import grows

IMPORTS = "import pathlib, subprocess, sys, tempfile"
NOTE = "it fails only on huge tensors, which the script has strideproof lay out"


def is_grown(export: Export) -> bool:
    record = export.case.finding
    return bool(record and record.huge and export.target and grows(export.spec))


def body(export: Export) -> str:
    record = export.case.finding
    assert record is not None
    case = replace(export.case, finding=replace(record, known=None, found={}))
    chip = record.options.get("chip")
    spec = replace(export.spec, chip=chip if isinstance(chip, str) else None)
    words = ["--target", spec.text, *spec.flags()]
    lines = "".join(f"    {line!a},\n" for line in dumps(case).splitlines())
    return (
        f"case = [\n{lines}]\n"
        "with tempfile.TemporaryDirectory() as folder:\n"
        '    path = pathlib.Path(folder, "case.json")\n'
        '    path.write_text("\\n".join(case), encoding="utf-8")\n'
        f'    command = [sys.executable, "-m", "strideproof", "check", str(path), *{words!a}]\n'
        "    ran = subprocess.run(command, capture_output=True, text=True)\n"
        'assert ran.returncode == 0, " ".join((ran.stdout + ran.stderr).split())\n'
    )

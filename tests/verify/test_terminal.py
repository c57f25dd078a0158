import importlib.util
import shutil

from strideproof.verify import doctor
from support.cli import cli


def test_doctor_names_the_command_for_what_is_missing(monkeypatch):
    monkeypatch.setattr(doctor, "find_spec", lambda name: name == "z3" or None)
    monkeypatch.setattr(shutil, "which", lambda name, **_: "dnf" if name == "dnf" else None)
    ran = cli("doctor", "--json")
    rows = {one["name"]: one for one in ran.json["abilities"]}
    assert (ran.status, rows["prove: theorems, Python rules"]["ready"]) == (0, True)
    assert rows["--target onnxruntime"]["fix"].endswith("install 'onnx>=1.19' 'onnxruntime>=1.18'")
    assert rows["prove: C++ rules"]["fix"] == "sudo dnf install clang"
    assert "For prove: C++ rules:\n  sudo dnf install clang" in cli("doctor").out


def test_doctor_sees_a_package_that_does_not_load(tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("raise ImportError('libcuda.so is missing')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert importlib.util.find_spec("broken")
    part = doctor._module("broken", "torch")
    assert (part.works, "libcuda.so is missing" in part.detail) == (False, True)


def test_only_the_commonest_declines_are_shown_unless_all_are_asked_for(tmp_path):
    ran = cli("fuzz", "--cases", 40, "--seed", 1, "--out", tmp_path / "night")
    heading, *shown = ran.out.partition("Commonest reasons")[2].partition("\n\n")[0].splitlines()
    every = cli("report", tmp_path / "night", "--all-reasons").out.partition("decline:\n")[2]
    assert len(shown) == 3
    assert f"lists all {len(every.splitlines())})" in heading

"""What the build cache compiles again, and what it does not."""

import ctypes
from dataclasses import replace

import pytest

from strideproof.models.ir.errors import InputError
from strideproof.verify.native import diagnostics, toolchain
from strideproof.verify.native.toolchain import BuildSpec, Precompiled, build


@pytest.fixture
def compiled(monkeypatch):
    """The names of the sources that went to the compiler."""
    names, real = [], toolchain._compile

    def note(entry, source, *rest):
        names.append(source.rpartition("/")[2])
        return real(entry, source, *rest)

    monkeypatch.setattr(toolchain, "_compile", note)
    return names


@pytest.fixture
def spec(tmp_path):
    for name in ("own", "first", "last/sub"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "own/a.cpp").write_text('#include "sub/n.h"\nextern "C" int get() { return N; }')
    (tmp_path / "own/b.cpp").write_text("int other;")
    (tmp_path / "last/sub/n.h").write_text("#define N 1")
    sources = [str(tmp_path / "own" / name) for name in ("a.cpp", "b.cpp")]
    return BuildSpec("n", sources, [f"-I{tmp_path}/first", "-I", f"{tmp_path}/last"])


def value(spec):
    return ctypes.CDLL(str(build(spec).library)).get()


def test_a_new_header_that_shadows_another_rebuilds_its_users_only(tmp_path, spec, compiled):
    assert value(spec) == value(spec) == 1
    for number, folder in enumerate(("first", "own"), 2):
        (tmp_path / folder / "sub").mkdir()
        (tmp_path / folder / "sub/n.h").write_text(f"#define N {number}")
        assert value(spec) == number
    (tmp_path / "own/sub/n.h").unlink()
    assert value(spec) == 2
    assert sorted(compiled) == ["a.cpp"] * 4 + ["b.cpp"]


def test_a_failure_is_remembered_until_an_input_changes(tmp_path, spec, compiled):
    header = tmp_path / "last/sub/n.h"
    header.unlink()
    for text, message in ((None, "sub/n.h was not found"), ("#define N M", "M is not declared")):
        if text:
            header.write_text(text)
        for _ in range(2):
            with pytest.raises(InputError, match=message):
                build(spec)
    header.write_text("#define N 4")
    assert (value(spec), compiled.count("a.cpp")) == (4, 3)


def test_a_precompiled_header_is_shared_and_follows_its_files(tmp_path, spec, compiled):
    base = tmp_path / "base.h"
    base.write_text("#ifndef EXTRA\n#define EXTRA 0\n#endif\nconstexpr int kBase = 10 + EXTRA;")
    (tmp_path / "last/sub/n.h").write_text("#define N kBase")
    spec = replace(spec, precompiled=Precompiled(f'#include "{base}"\n', ["-O1"]))
    assert value(spec) == 10
    assert value(replace(spec, compile_flags=[*spec.compile_flags, "-DEXTRA=2"])) == 12
    assert compiled.count("precompiled.h") == 1
    base.write_text("constexpr int kBase = 30;")
    assert (value(spec), base in build(spec).inputs) == (30, True)


def test_a_missing_json_library_has_a_hint():
    error = "/a/t.cpp:3:1: error: 'nlohmann' does not name a type\n"
    assert "apt install nlohmann-json3-dev" in diagnostics.summarize(error, toolchain.PACKAGE)

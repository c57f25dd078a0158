"""The cache, the compiler's messages, and what a launch accepts."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from strideproof import native
from strideproof.models.ir.errors import InputError
from strideproof.verify.native import toolchain
from support.cli import cli
from support.native import finding

COPY = """#include "kernel_operator.h"
#include "step.h"
extern "C" __global__ __aicore__ void copy(GM_ADDR x, GM_ADDR y, int stride, float scale) {
    for (int i = 0; i < 3; i++) ((float*)y)[i] = ((float*)x)[i * stride] * scale + STEP;
    if (scale < 0) ((float*)x)[0] = 9;
}
"""


def write_copy(folder):
    (folder / "copy.cpp").write_text(COPY)
    (folder / "step.h").write_text("#define STEP 0\n")
    return folder / "copy.cpp"


def copied(kernel, x, stride=1):
    y = native.empty(3, np.float32)
    kernel.launch(x, y, stride, 1.0)
    return y.tolist()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_copy(tmp_path_factory.mktemp("copy"))


@pytest.fixture(scope="module")
def kernel(source):
    return native.Kernel(source)


@pytest.mark.slow
def test_a_build_follows_the_content_of_its_headers(tmp_path, monkeypatch):
    folder = tmp_path / 'a $b #1 "c" é'
    folder.mkdir()
    source, x = write_copy(folder), np.zeros(3, np.float32)
    first = native.Kernel(source)
    before = (folder / "step.h").stat()
    (folder / "step.h").write_text("#define STEP 1\n")
    os.utime(folder / "step.h", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (copied(first, x), copied(native.Kernel(source), x)) == ([0] * 3, [1] * 3)
    assert finding(copied, first, x[:2]).site == "copy.cpp:4"
    (folder / "step.h").write_text("#define STEP 0\n")
    monkeypatch.setattr(toolchain, "_compile", None)
    assert copied(pickle.loads(pickle.dumps(first)), x) == [0] * 3


@pytest.mark.slow
def test_parallel_jobs_compile_once(tmp_path, kernel):
    wrapper = tmp_path / "counting-g++"
    wrapper.write_text('#!/bin/sh\necho "$*" >> "$0.log"\nexec g++ "$@"\n')
    wrapper.chmod(0o755)
    code = "import sys; from strideproof import native; native.Kernel(sys.argv[1])"
    command = [sys.executable, "-c", code, write_copy(tmp_path)]
    jobs = [subprocess.Popen(command, env={**os.environ, "CXX": str(wrapper)}) for _ in range(3)]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert (tmp_path / "counting-g++.log").read_text().count("-c entry.cpp") == 1


def test_without_a_compiler_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    assert cli("init", tmp_path).status == 0
    ran = cli("fuzz", "--config", tmp_path / "strideproof.toml", "--out", tmp_path / "out")
    assert ran.status == 2
    assert "apt install g++" in ran.err


@pytest.mark.parametrize(
    ("body", "entry", "words"),
    [
        ("AscendC::Mmad(x);", "k", "k.cpp:2: AscendC::Mmad is not declared"),
        ("DTYPE_X value;", "k", "k.cpp:2: DTYPE_X is not defined; give it in `defines`"),
        ("GET_TILING_DATA(t, x);", "k", "k.cpp:2: GET_TILING_DATA does not know its struct"),
        ("asc_atomic_add((int8_t*)x, 1);", "k", "k.cpp:2: the device has no atomics on 8-"),
        ("__ubuf__ float tile[8];", "k", "k.cpp:2: an array declared __ubuf__"),
        ('#include "lost.h"', "k", "k.cpp:2: lost.h was not found"),
        ("void Lost(); Lost();", "k", "Lost() is declared but never defined"),
        ("", "other", "`entry` names no single function"),
    ],
)
def test_a_source_that_cannot_be_built_gets_one_short_line(tmp_path, body, entry, words):
    (tmp_path / "k.cpp").write_text(f"void k(GM_ADDR x) {{\n{body}\n}}\n")
    with pytest.raises(InputError) as caught:
        native.Kernel(tmp_path / "k.cpp", entry)
    assert words in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_key_that_the_preprocessor_tests_gets_a_build_of_its_own(tmp_path):
    (tmp_path / "k.cpp").write_bytes(
        b"\xef\xbb\xbfvoid k(DTYPE_Y* y) {\r\n"
        b"#if TILING_KEY_VAR == 7 && ORIG_DTYPE_Y == DT_INT16\r\n*y = 70;\r\n#endif\r\n}\r\n"
    )
    kernel = native.Kernel(tmp_path / "k.cpp", defines={"DTYPE_Y": np.int16})
    y = native.empty((), np.int16)
    found = finding(kernel.launch, y, key=8)
    assert (found.kind, found.site) == ("unwritten", "k.cpp:1")
    kernel.launch(y, key=7)
    assert y == 70


def test_a_strided_array_is_made_dense_unless_it_is_a_view(kernel):
    x = np.arange(6, dtype=np.float32)[::-2]
    assert copied(kernel, x) == copied(kernel, native.view(x), -2) == [5, 3, 1]
    assert "x[1]" in finding(copied, kernel, native.view(x)).message
    y = np.zeros(6, np.float32)
    kernel.launch(x, y[::2], 1, 2)
    assert y.tolist() == [10, 0, 6, 0, 2, 0]


def test_arguments_that_share_memory_share_it_in_the_kernel(kernel):
    x = np.ones(4, np.float32)
    kernel.launch(x, x[1:], 1, 2.0)
    assert x.tolist() == [1, 2, 4, 8]


def test_a_campaign_names_the_line_that_changes_an_input(tmp_path, source, kernel):
    (tmp_path / "t.py").write_text(
        "from strideproof import native\n"
        f"kernel = native.Kernel({str(source)!r})\n"
        "def target(x, index, axis):\n"
        "    kernel.launch(x, native.empty(3, 'f4'), 0, -1.0)\n"
    )
    ran = cli(
        *("fuzz", "--target", f"{tmp_path / 't.py'}:target", "--op", "take", "--cases", 1),
        *("--dtypes", "float32", "--min-size", 1, "--seed", 0, "--out", tmp_path / "out"),
    )
    assert "input_modified" in ran.out
    assert "copy.cpp:5" in ran.out


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ((None,), {}, r"copy\(x, y, stride, scale\) is launched with 1"),
        (("text", None, 1, 1), {}, "x is a pointer"),
        ((None, None, 1.5, 1), {}, "stride is given a float"),
        ((np.zeros(3, ">f4"), None, 1, 1), {}, "native-order"),
        ((None, None, 1, 1), {"cores": 2000}, "cores is 2000"),
        ((None, None, 1, 1), {"ignore": "race"}, "give a list"),
        ((None, None, 1, 1), {"collisions": "all"}, "collisions is 'all'"),
    ],
)
def test_a_wrong_launch_is_the_users_error(kernel, arguments, options, words):
    with pytest.raises(InputError, match=words):
        kernel.launch(*arguments, **options)


def test_a_cache_that_cannot_be_used_is_named(tmp_path, monkeypatch, source):
    (tmp_path / "file").touch()
    monkeypatch.setenv("STRIDEPROOF_CACHE", str(tmp_path / "file"))
    with pytest.raises(InputError, match="set STRIDEPROOF_CACHE to a writable folder"):
        native.Kernel(source)
    monkeypatch.delenv("STRIDEPROOF_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert toolchain.cache_folder() == tmp_path / "strideproof" / "native"

"""C++ host tiling against the stand-in context."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

from strideproof import native
from strideproof.models.ir.errors import InputError
from support.native import finding

EXAMPLE = Path(__file__).parents[3] / "examples" / "native" / "take.py"
X = np.zeros(9, np.float32)[::3]
LISTED = [np.zeros(1, np.int32), np.full(1, 5, np.int32)]


@pytest.fixture(scope="module")
def host():
    return native.HostTiling("kernels/host.cpp")


def test_the_example_runs_with_its_own_tiling():
    target = runpy.run_path(str(EXAMPLE))["target"]
    x = np.arange(3000, dtype=np.float32).reshape(10, 300)
    index = np.array([[9, -1], [0, 4]], np.int32)
    assert (target(x, index, 0) == x[index]).all()
    with pytest.raises(NotImplementedError, match=r'case: take_tiling.cpp:\d+: "only axis 0'):
        target(x, index, 1)
    cases = [case for case in native.boundary_cases("take") if case.title.startswith("an index")]
    assert native.check_huge(target, *cases).compared == 16 * 64


def test_the_kernel_reads_each_field_where_the_host_wrote_it(host, tmp_path):
    (tmp_path / "echo.cpp").write_text(
        "void echo(float* y, GM_ADDR tiling) { GET_TILING_DATA(t, tiling);\n"
        "y[0] = t.listed, y[1] = t.inner.view, y[2] = t.inner.strides[0];\n"
        "y[3] = t.inner.strides[1], y[4] = t.scale, y[5] = sizeof t; }"
    )
    y = native.empty(6, np.float32)
    plan = host.plan([native.view(X), None, LISTED], [y], [0.5, "12", [7, 8]])
    assert (plan.key, plan.cores) == (12, 5)
    native.Kernel(tmp_path / "echo.cpp", tiling=host).launch(y, plan)
    assert y.tolist() == [2, 1, 3, 8, 0.5, len(plan.data)]
    assert (
        pickle.loads(pickle.dumps(host)).plan([X, X, LISTED], [y], [0.5, "12", [7, 8]]).key == 112
    )


def test_a_throw_is_a_crash_and_a_wrong_attribute_is_the_users_error(host):
    assert finding(host.plan, [X, None, LISTED], [X], [0.5, "no number", [7, 8]]).kind == "crash"
    with pytest.raises(InputError, match="attribute 0"):
        host.plan([X, None, LISTED], [X], ["12", 0.5, [7, 8]])
    with pytest.raises(InputError, match="did you mean 'Echo'"):
        native.HostTiling("kernels/host.cpp", op="echo")


def test_a_division_by_zero_names_its_line(host):
    found = finding(host.plan, [X, None, LISTED], [X], [0.5, "12", [7, 0]])
    assert (found.kind, found.site) == ("crash", "host.cpp:32")

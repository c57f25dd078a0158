"""A user's tests of an Ascend C kernel."""

import struct

import numpy as np
import pytest

from strideproof import fuzz, native

kernel = native.Kernel("pick.cpp", entry="pick", defines={"DTYPE_X": "float"})


def target(x, index, axis):
    if x.dtype != "float32" or x.ndim != 1 or index.ndim != 1:
        raise NotImplementedError("only 1-D float32")
    y = native.empty(index.shape, x.dtype)
    kernel.launch(x, index, y, native.workspace(8), struct.pack("2q", x.size, index.size), cores=2)
    return y


def test_it_passes():
    narrow = {"dtypes": ["float32"], "index_dtypes": ["int32"], "ranks": [1], "index_ranks": [1]}
    assert fuzz(target, "take", cases=20, **narrow).cases == 20


def test_a_finding_has_its_kind_and_line():
    x, index = np.arange(4, dtype=np.float32), np.array([4], np.int32)
    plan = native.Plan(struct.pack("2q", 4, 1), cores=1, workspace_bytes=8)
    with pytest.raises(native.Finding) as raised:
        kernel.launch(native.view(x), index, native.empty((1,), "float32"), plan)
    assert (raised.value.kind, raised.value.site) == ("out_of_bounds", "pick.cpp:9")
    assert raised.value.message


def test_a_sparse_array_is_read():
    x = native.sparse((2**31,), "float32")
    x[-2] = 3
    assert target(x, np.array([-2, 0], np.int32), 0).tolist() == [3, 0]

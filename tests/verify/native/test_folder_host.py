"""An operator folder's definition, inference and tiling, and what goes wrong in them."""

import pickle
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

from strideproof import native
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import CannotCheck
from strideproof.verify.native.folder.definition import Attr, Port
from strideproof.verify.native.folder.host import Host
from strideproof.verify.native.folder.layout import read_folder
from support.native import finding

REPOSITORY = Path(__file__).parent / "repository"
PROBE = REPOSITORY / "rows" / "probe"
X = np.zeros((2, 3), np.float32)
FAULTS = {
    "crash": (
        *("null", "stray", "abort", "assert", "throw", "overflow", "library overflow"),
        *("division", "cores", "attribute", "memory", "recursion"),
    ),
    "out_of_bounds": ("vector", "array", "shape", "stale size", "record", "record size"),
    "hang": ("hang",),
}


@pytest.fixture(scope="module")
def host():
    return Host(read_folder(PROBE))


def site_of(file, text):
    lines = (PROBE / "op_host" / file).read_text().splitlines()
    return f"{Path(file).name}:{next(n for n, line in enumerate(lines, 1) if text in line)}"


def test_the_definition_is_spread_into_columns(host):
    plain, floats = ("ND",) * 4, ("float32", "float32", None, None)
    assert host.definition.inputs == (
        Port("x", "required", floats, plain),
        Port("count", "optional", ("int32", "int64") * 2, plain, value_depend=True),
    )
    assert host.definition.outputs == (
        Port("y", "required", floats, plain, init_values=(7,) * 4, computed=True),
    )
    assert host.definition.attrs == (
        Attr("fault", "str", False, "none"),
        Attr("scales", "floats", False, (0.1, 2.0)),
        Attr("zero", "int", True, 0),
    )


def test_another_chip_has_its_own_dtypes_tiling_and_platform():
    older = Host(read_folder(PROBE, "ascend910b"))
    assert older.definition.outputs[0].dtypes == ("float16", "float16")
    assert older.template_keys is None
    plan = older.plan([np.zeros((1,) * 5), None], [X])  # its support check is off
    assert (plan.key, plan.cores, plan.ub_bytes) == (1, 48, 196608)


def test_inference_reads_values_and_bounds_what_it_does_not_know(host):
    assert host.infer([X, np.array([5], np.int32)], {}, ["float32"]) == [(5, 6)]
    assert host.infer([X[:1], None], {}, ["float32"]) == [(3, 12)]
    with pytest.raises(NotImplementedError, match=r'probe_def.cpp:\d+: "count %ld is unlucky"$'):
        host.infer([X, np.array(9)], {}, ["float32"])
    found = finding(host.infer, [X[:0], None], {}, ["float32"])
    assert (found.kind, found.site) == ("crash", site_of("probe_def.cpp", "// inference"))


def test_each_plan_is_for_its_own_cores_and_ub(host):
    for cores, ub_bytes in ((8, 4096), (3, 2048)):
        plan = host.plan([X, None], [X], {"scales": [1, 2.5]}, cores=cores, ub_bytes=ub_bytes)
        assert (plan.cores, plan.local_bytes) == (cores - 1, ub_bytes - 1024)
        assert (plan.data, plan.workspace_bytes) == (struct.pack("f4x", 2.5), 42)
    assert pickle.loads(pickle.dumps(host)).plan([X, None], [X]) == host.plan([X, None], [X])
    huge = np.broadcast_to(np.float32(0), (1 << 20, 1 << 20))
    assert host.plan([huge, None], [huge]).cores == 55
    with pytest.raises(NotImplementedError, match="support check"):
        host.plan([X.reshape(1, 1, 2, 3), None], [X])
    with pytest.raises(InputError, match="did you mean 'scales'"):
        host.plan([X, None], [X], {"scale": [1]})
    with pytest.raises(InputError, match="zero is 'a'; its type is int"):
        host.plan([X, None], [X], {"zero": "a"})


def test_a_template_key_leads_to_its_entry(host):
    int32, int64 = 3 << 3, 9 << 3
    assert host.template_keys == {
        int32: "4, 0, int32_t",
        int32 + 1: "5, 0, int32_t",
        int32 + 6: "30, 1, int32_t",
        int64 + 6: "30, 1, int64_t",
    }
    folder, y = host.folder, native.empty(1, np.int32)
    arguments = host.template_keys[host.plan([X, None], [X], deterministic=True).key]
    entry = f"{folder.entry}<{arguments}>"
    native.Kernel(folder.entry_file, entry, includes=folder.kernel_includes).launch(y)
    assert y[0] == 100 + 20 + 30 * 8


def test_a_key_may_have_a_record_of_its_own(host):
    assert host.structs_for(5).endswith("using SpTilingData = Special;\n")
    assert host.structs_for(6) == host.structs
    assert host.structs.endswith("using SpTilingData = Plain;\n")


@pytest.mark.parametrize(("kind", "fault"), [(k, f) for k, some in FAULTS.items() for f in some])
def test_a_fault_names_its_line_and_the_next_call_works(host, kind, fault):
    found = finding(host.plan, [X, None], [X], [fault])
    assert (found.kind, found.site) == (kind, site_of("arch35/probe_tiling.cpp", f'"{fault}"'))
    assert host.plan([X, None], [X], ["unused size"]).cores == 55


def test_a_library_that_is_only_declared_declines_the_case(host):
    with pytest.raises(CannotCheck, match="has no stand-in"):
        host.plan([X, None], [X], ["reduction"])


def test_a_call_through_null_is_a_crash(host):
    assert "null pointer" in finding(host.plan, [X, None], [X], ["no function"]).message


def test_each_way_round_a_failed_build_works(tmp_path):
    copy = shutil.copytree(PROBE, tmp_path / "probe")
    source = copy / "op_host" / "arch22" / "probe_tiling.cpp"
    source.write_text(f'#include "far.h"\nint used = Unknown(WIDE);\n{source.read_text()}')
    folder = read_folder(copy, "ascend910b")
    with pytest.raises(InputError, match=r"probe_tiling.cpp:1: far.h was not found; .* `includes`"):
        Host(folder)
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "far.h").write_text("")
    given = {"includes": [tmp_path / "more"], "defines": {"WIDE": 1}}
    with pytest.raises(InputError, match=r"probe_tiling.cpp:2: Unknown is not .* `prelude`"):
        Host(folder, **given)
    (tmp_path / "names.h").write_text("inline int Unknown(int) { return 0; }")
    assert Host(folder, **given, prelude=[tmp_path / "names.h"]).plan([X, None], [X]).key == 1


def test_a_loop_that_has_hung_is_given_up_sooner_the_next_time(monkeypatch):
    host, limits = Host(read_folder(PROBE)), []
    library = host._tiling.library
    call = library.call
    monkeypatch.setattr(library, "call", lambda *args: limits.append(args[2][0]) or call(*args))
    first, second = (finding(host.plan, [X, None], [X], ["hang"]) for _ in range(2))
    assert (second.kind, second.site) == ("hang", first.site)
    assert limits[0] > 10 * limits[1] and len(limits) == 2

"""Which files make an operator, for which chip. Nothing is built here."""

import shutil
from pathlib import Path

import pytest

from strideproof.models.ir.errors import InputError
from strideproof.verify.native.folder.layout import operator_folders, read_folder

REPOSITORY = Path(__file__).parent.resolve() / "repository"
PROBE = REPOSITORY / "rows" / "probe"


def summary(folder):
    sources = [f"{path.parent.name}/{path.name}" for path in folder.host_sources]
    return sources, folder.entry_file.name, folder.entry, folder.auto_sync, folder.kernel_defines


def generated(folder, op_type, name, chip="ascend910b"):
    """The layout that the vendor's project generator gives."""
    for part in ("op_host", "op_kernel"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    definition = f'AICore().SetTiling(Tile).AddConfig("{chip}");\nOP_ADD({op_type});\n'
    (folder / "op_host" / f"{name}.cpp").write_text(definition)
    (folder / "op_kernel" / f"{name}.cpp").write_text(f"__global__ __aicore__ void {name}() {{}}")
    return folder


def test_each_chip_has_its_own_files_and_options():
    assert operator_folders(REPOSITORY) == operator_folders(PROBE) == [PROBE]
    newer, older = read_folder(PROBE), read_folder(PROBE, "ascend910b")
    assert (newer.name, newer.chip, newer.chips) == ("probe", "ascend950", older.chips)
    sources = ["op_host/probe_def.cpp", "arch35/probe_tiling.cpp", "op_host/shared_tiling.cpp"]
    assert summary(newer) == (sources, "probe_apt.cpp", "probe", False, ())
    assert newer.siblings == (PROBE.with_name("shared"),)
    sources = ["op_host/probe_def.cpp", "arch22/probe_tiling.cpp"]
    assert summary(older) == (sources, "probe.cpp", "probe", False, (("OLDER", "2"),))
    assert older.siblings == ()


def test_files_as_windows_saves_them_read_the_same(tmp_path):
    copy = shutil.copytree(REPOSITORY, tmp_path / "a b é")
    for path in filter(Path.is_file, copy.rglob("*")):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    for chip in ("ascend950", "ascend910b"):
        assert summary(read_folder(copy / "rows/probe", chip)) == summary(read_folder(PROBE, chip))


def test_a_neighbour_may_hold_the_tiling(tmp_path):
    rows = shutil.copytree(REPOSITORY, tmp_path / "copy") / "rows"
    (rows / "probe/op_host/arch22").rename(rows / "shared/op_host/arch22")
    assert read_folder(rows / "probe", "ascend910b").siblings == (rows / "shared",)


def test_a_copy_beside_the_original_takes_nothing_from_it(tmp_path):
    rows = shutil.copytree(REPOSITORY, tmp_path / "copy") / "rows"
    (rows / "probe/op_host/more.cpp").write_text("REGISTER_OPS_TILING_TEMPLATE(Probe, More, 1);")
    twin = read_folder(shutil.copytree(rows / "probe", rows / "probe_mended"))
    assert summary(twin) == summary(read_folder(rows / "probe"))
    assert (twin.name, twin.siblings) == ("probe", (rows / "shared",))


def test_a_generated_project_may_hold_several_operators(tmp_path):
    project = generated(tmp_path / "CustomOp", "TopKRowsV2", "top_k_rows_v2")
    (project / "op_kernel" / "CMakeLists.txt").write_text(
        "add_ops_compile_options(ALL OPTIONS -DFAST)\n"
        "add_ops_compile_options(MoveRows OPTIONS --cce-auto-sync=off)\n"
    )
    assert operator_folders(tmp_path) == [project]
    name, fast = "top_k_rows_v2", (("FAST", "1"),)
    alone = ([f"op_host/{name}.cpp"], f"{name}.cpp", name, True, fast)
    assert summary(read_folder(project)) == alone
    generated(project, "MoveRows", "move_rows")
    moving, first = map(read_folder, operator_folders(tmp_path))
    assert (summary(first), moving.entry, moving.auto_sync) == (alone, "move_rows", False)
    with pytest.raises(InputError, match=r"several operators; name one of op_host/move_rows\.cpp"):
        read_folder(project)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("op_host/move.cpp", "// OP_ADD(Move);", "has no definition"),
        ("op_host/move.cpp", '"ascend910b"\nOP_ADD(Move);', "has no tiling for ascend910b"),
        ("op_kernel/move.cpp", "void helper() {}", "move.cpp has no entry"),
        ("op_kernel/move.cpp", None, "op_kernel/move.cpp is missing"),
    ],
)
def test_what_is_missing_is_named(tmp_path, file, text, message):
    path = generated(tmp_path, "Move", "move") / file
    path.unlink() if text is None else path.write_text(text)
    assert operator_folders(tmp_path) == []
    with pytest.raises(InputError, match=message):
        read_folder(tmp_path)


def test_a_wrong_path_or_chip_is_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        operator_folders(tmp_path / "gone")
    with pytest.raises(InputError, match="has no op_host"):
        read_folder(tmp_path)
    with pytest.raises(InputError, match="no configuration for ascend950; use --chip ascend910b"):
        read_folder(generated(tmp_path, "Move", "move"), "ascend950")
    with pytest.raises(InputError, match=r"is for ascend310p; .* --chip"):
        read_folder(generated(tmp_path, "Move", "move", "ascend310p"))
    assert read_folder(tmp_path, "ascend910b").chip == "ascend910b"


def test_a_kernel_may_name_a_shared_header_as_the_host_would(tmp_path):
    top = shutil.copytree(REPOSITORY, tmp_path / "copy")
    shared = top / "common/inc/op_kernel/loads.h"
    shared.touch()
    (top / "rows/probe/op_kernel/arch35/body.h").write_text('#include "op_kernel/loads.h"')
    folder = read_folder(top / "rows/probe")
    assert shared in folder.kernel_files
    assert top / "common/inc" in folder.kernel_includes

import json
import re

import pytest

from ms_ops.backends.npu.assembly import kernel_files, op_type
from ms_ops.emulator import Project
from tests.support import ROOT, run_python

SCRIPT = ROOT / "scripts" / "build_ascend.py"

# Plays the vendor's build.sh and its installer. It notes what it was given, beside the install.
BUILD_SH = """
mkdir build_out
cat > build_out/custom.run <<END
mkdir -p \\$ASCEND_CUSTOM_OPP_PATH/vendors/ms_ops
cp -r $PWD/CMakePresets.json $PWD/op_host $PWD/op_kernel \\$ASCEND_CUSTOM_OPP_PATH/vendors/ms_ops
END
"""


def fake_cann(root, build_sh):
    """Just what MindSpore's custom_compiler reads of CANN."""
    template = root / "tools/msopgen/template/operator_demo_projects/ascendc_operator_sample"
    for side in ("op_host", "op_kernel"):
        (template / side).mkdir(parents=True)
    names = ("ASCEND_COMPUTE_UNIT", "ASCEND_CANN_PACKAGE_PATH", "vendor_name")
    presets = {"configurePresets": [{"cacheVariables": {name: {} for name in names}}]}
    (template / "CMakePresets.json").write_text(json.dumps(presets))
    (template / "build.sh").write_text(build_sh)
    return str(root)


def test_assembled_folders_are_flat_and_complete(tmp_path):
    (tmp_path / "out/op_kernel").mkdir(parents=True)
    (tmp_path / "out/op_kernel/ms_ops_removed.cpp").touch()
    assert run_python(SCRIPT, "--assemble-only", "out", cwd=tmp_path).returncode == 0

    project = tmp_path / "out"
    assert Project(project).op_types() == sorted(map(op_type, kernel_files()))
    kernels = {path.stem for path in project.glob("op_kernel/*.cpp")}
    assert kernels == {f"ms_ops_{kernel}" for kernel in kernel_files()}
    for path in project.glob("*/*"):
        assert path.suffix in (".cpp", ".h")
        for header in re.findall(r'#include "(ms_ops_.*|\..*)"', path.read_text()):
            assert (path.parent / header).is_file()


def test_a_build_without_950_does_not_name_it_to_cann(tmp_path):
    run_python(SCRIPT, "--assemble-only", "out", "--soc", "ascend910b", cwd=tmp_path)
    socs = Project(tmp_path / "out").describe("MsOpsRotate").socs
    assert set(socs) == {"ascend910b", "ascend910_93", "ascend310p"}


def test_it_drives_mindspores_compiler_and_says_what_to_export(tmp_path):
    cann = fake_cann(tmp_path / "cann", BUILD_SH)
    options = ("--soc", "ascend310p", "ascend950", "--install", "built")
    result = run_python(SCRIPT, *options, cwd=tmp_path, ASCEND_HOME_PATH=cann)
    assert result.returncode == 0, result.stderr

    vendor = tmp_path / "built/vendors/ms_ops"
    assert result.stdout.splitlines() == [
        f"export {name}={path}${{{name}:+:${name}}}"
        for name, path in [
            ("ASCEND_CUSTOM_OPP_PATH", vendor),
            ("LD_LIBRARY_PATH", vendor / "op_api/lib"),
        ]
    ]
    presets = json.loads((vendor / "CMakePresets.json").read_text())["configurePresets"][0]
    values = [variable["value"] for variable in presets["cacheVariables"].values()]
    assert values == ["ascend310p;ascend950", cann, "ms_ops"]
    assert Project(vendor).op_types() == sorted(map(op_type, kernel_files()))
    assert [path.name for path in (tmp_path / "built").iterdir()] == ["vendors"]


def test_a_failed_build_keeps_its_log(tmp_path):
    cann = fake_cann(tmp_path / "cann", "echo no such instruction; exit 1")
    options = ("--soc", "ascend910b", "--install", "built", "--cann", cann)
    result = run_python(SCRIPT, *options, cwd=tmp_path)
    (log,) = tmp_path.glob("built/*/build.log")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.splitlines()[-1].endswith(f"logs are in {log.parent}")
    assert "no such instruction" in log.read_text()


@pytest.mark.parametrize(
    ("has_cann", "cause"), [(False, "CANN was not found"), (True, "only letters, digits")]
)
def test_what_stops_it_is_said_in_one_line(tmp_path, has_cann, cause):
    cann = fake_cann(tmp_path / "cann", BUILD_SH) if has_cann else str(tmp_path)
    options = ("--soc", "ascend910b", "--install", "my operators")
    result = run_python(SCRIPT, *options, cwd=tmp_path, ASCEND_HOME_PATH=cann)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert cause in line

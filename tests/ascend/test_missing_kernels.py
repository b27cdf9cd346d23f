"""An operator without Ascend C kernels for a chip is refused by name, and never run elsewhere."""

import json
import re

import pytest

from ms_ops import samples, selection
from ms_ops.backends.ascend import AscendBackend
from ms_ops.backends.npu import assembly
from ms_ops.backends.npu.backend import _has_kernels
from ms_ops.cli import main
from ms_ops.specs import SPECS
from tests.support import on, on_a_chip

# In some form or in all, since 310P cannot sort.
MISSING_ON_310P = ["dynamic_scatter", "voxelization", "voxelization_padded"]
SPARSE = ["sparse_rules", "sparse_sites", "sparse_to_dense", "submanifold_rules"]
SPARSE += ["sparse_batch_norm", "sparse_conv", "sparse_max_pool"]


@pytest.fixture
def name(monkeypatch):
    """An operator whose kernel is hidden, as if it had not been written yet."""
    hidden = "rotate"
    kernels = {key: path for key, path in assembly.kernel_files().items() if key != hidden}
    monkeypatch.setattr(assembly, "kernel_files", lambda: kernels)
    _has_kernels.cache_clear()
    yield hidden
    _has_kernels.cache_clear()


def test_no_operator_is_left_out_of_the_emulator_tests():
    assert [name for name in SPECS if on_a_chip(name) == SPECS[name].host_only] == []
    for soc in selection.SOCS:
        further = [name for name in sorted(SPECS) if on_a_chip(name) and not on_a_chip(name, soc)]
        assert further == (sorted(MISSING_ON_310P + SPARSE) if soc == "ascend310p" else [])


@pytest.mark.parametrize("mode", samples.MODES)
def test_the_emulator_refuses_it(name, mode):
    args = samples.draw(SPECS[name].samples[0], "float32")
    message = f"{name}: backend 'emulator' has no Ascend C kernel for it; choose 'cpu'"
    with on("emulator-ascend910b"), pytest.raises(RuntimeError, match=message):
        samples.run(samples.function_of(name), args, mode)


def without_a_device(soc, monkeypatch):
    """A refusal comes before anything touches a device, so none is needed."""
    backend = object.__new__(AscendBackend)
    super(AscendBackend, backend).__init__(soc)
    monkeypatch.setattr(selection, "named_backend", lambda *_: backend)
    return backend


@pytest.mark.parametrize("mode", ["pynative", "graph"])
def test_ascend_refuses_it(name, mode, monkeypatch):
    backend = without_a_device("ascend910b", monkeypatch)
    args = samples.draw(SPECS[name].samples[0], "float32")
    message = f"{name}: backend 'ascend' has no Ascend C kernel for it"
    with selection.using(backend), pytest.raises(RuntimeError, match=message):
        samples.run(samples.function_of(name), args, mode)


def test_check_and_info_show_it_as_unsupported(name, capsys):
    with on("emulator-ascend910b"):
        assert main(["check", name, "--json"]) == 1
    assert {row["verdict"] for row in json.loads(capsys.readouterr().out)["results"]} == {
        "unsupported"
    }
    assert main(["info"]) == 0
    (row,) = [line for line in capsys.readouterr().out.splitlines() if line.startswith(name)]
    assert row.split()[-2] == "none"


@pytest.mark.parametrize(
    ("name", "mode"), list(zip(MISSING_ON_310P, ["graph", "pynative", "arrays"]))
)
def test_one_chip_refuses_it_by_both_names(name, mode):
    args = samples.draw(SPECS[name].samples[0], "float32")
    message = f"{name}: backend 'emulator' cannot run this call on ascend310p, .* choose 'cpu'"
    with on("emulator-ascend310p"), pytest.raises(RuntimeError, match=message):
        samples.run(samples.function_of(name), args, mode)


@pytest.mark.parametrize("name", SPARSE)
def test_that_chip_refuses_the_sparse_kernels(name):
    args = samples.draw(SPECS[name].samples[0], "float32")
    message = f"{name}: backend 'emulator' cannot run this call on ascend310p"
    with on("emulator-ascend310p"), pytest.raises(RuntimeError, match=message):
        samples.run(samples.function_of(name), args, "arrays")


def test_a_device_that_is_that_chip_refuses_it_too(monkeypatch):
    backend = without_a_device("ascend310p", monkeypatch)
    args = samples.draw(SPECS["dynamic_scatter"].samples[0], "float32")
    message = "dynamic_scatter: backend 'ascend' cannot run this call on ascend310p"
    with selection.using(backend), pytest.raises(RuntimeError, match=message):
        samples.run(samples.function_of("dynamic_scatter"), args, "pynative")


def test_check_runs_only_the_forms_that_the_chip_has(capsys):
    def verdicts(*options):
        with on("emulator-ascend310p"):
            main(["check", *options, "--backend", "emulator", "--soc", "ascend310p", "--json"])
        return [row["verdict"] for row in json.loads(capsys.readouterr().out)["results"]]

    found = verdicts(*MISSING_ON_310P, "--dtype", "float32")
    assert found == ["unsupported", "passed", "unsupported"]
    assert set(verdicts("voxelization", "--sample", "both_limits")) == {"unsupported"}


def test_info_lists_what_each_chip_alone_refuses(capsys):
    assert main(["info"]) == 0
    lines = [line for line in capsys.readouterr().out.splitlines() if "unsupported on" in line]
    assert lines == [
        f"unsupported on ascend310p: dynamic_scatter, {', '.join(sorted(SPARSE))}, "
        "voxelization (except as dynamic_voxelization), voxelization_padded"
    ]


def test_the_vendors_build_is_not_asked_for_a_kernel_that_the_chip_lacks():
    host = assembly.flatten([assembly.AICORE / "voxelization"])["op_host/ms_ops_voxelization.cpp"]
    definitions = re.findall(r"^class (\w+) : (.*?)^OP_ADD", host, re.MULTILINE | re.DOTALL)
    assert {name: "ascend310p" in text for name, text in definitions} == {
        "MsOpsDynamicVoxelizationWithSettings": True,
        "MsOpsVoxelization": False,
        "MsOpsVoxelizationOrder": False,
    }

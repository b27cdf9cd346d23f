"""An operator without Ascend C kernels is refused by name, and never run somewhere else."""

import json

import pytest

from ms_ops import samples, selection
from ms_ops.backends.ascend import AscendBackend
from ms_ops.cli import main
from ms_ops.specs import SPECS
from tests.support import on, on_a_chip

MISSING = ["dynamic_scatter", "multi_scale_deformable_attn"]
every_missing = pytest.mark.parametrize("name", MISSING)


def test_no_other_operator_is_left_out_of_the_emulator_tests():
    assert sorted(name for name in SPECS if not on_a_chip(name)) == MISSING


@every_missing
@pytest.mark.parametrize("mode", samples.MODES)
def test_the_emulator_refuses_it(name, mode):
    args = samples.draw(SPECS[name].samples[0], "float32")
    message = f"{name}: backend 'emulator' has no Ascend C kernel for it; choose 'cpu'"
    with on("emulator-ascend910b"), pytest.raises(RuntimeError, match=message):
        samples.run(samples.function_of(name), args, mode)


@every_missing
@pytest.mark.parametrize("mode", ["pynative", "graph"])
def test_ascend_refuses_it(name, mode, monkeypatch):
    """The refusal comes before anything touches a device, so none is needed."""
    backend = object.__new__(AscendBackend)
    super(AscendBackend, backend).__init__("ascend910b")
    monkeypatch.setattr(selection, "named_backend", lambda *_: backend)
    args = samples.draw(SPECS[name].samples[0], "float32")
    message = f"{name}: backend 'ascend' has no Ascend C kernel for it"
    with selection.using(backend), pytest.raises(RuntimeError, match=message):
        samples.run(samples.function_of(name), args, mode)


@every_missing
def test_check_and_info_show_it_as_unsupported(name, capsys):
    with on("emulator-ascend910b"):
        assert main(["check", name, "--json"]) == 1
    assert {row["verdict"] for row in json.loads(capsys.readouterr().out)["results"]} == {
        "unsupported"
    }
    assert main(["info"]) == 0
    (row,) = [line for line in capsys.readouterr().out.splitlines() if line.startswith(name)]
    assert row.split()[-2:] == ["none", "interprets"]

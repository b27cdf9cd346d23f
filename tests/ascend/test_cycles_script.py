"""scripts/cycles.py."""

import json

import numpy as np
import pytest

import ms_ops
from ms_ops.specs import SPECS
from tests.support import on, on_a_chip, script


@pytest.fixture
def main():
    return script("cycles").main


def test_a_row_has_the_cycles_of_its_call_and_a_timeline(main, capsys, tmp_path):
    main(["uint8", "--soc", "ascend910_93", "--trace", str(tmp_path / "new")])
    with on("emulator-ascend910_93"), ms_ops.record_launches() as launches:
        ms_ops.rotate(np.zeros((720, 1280, 3), np.uint8), 90)
    _, _, row = capsys.readouterr().out.splitlines()
    assert row.startswith(f"| rotate 720x1280x3 uint8 | {launches[0].cycles:,} | 1 |")
    assert json.loads((tmp_path / "new" / "rotate_720x1280x3_uint8.json").read_text())


def test_an_unknown_name_lists_a_workload_of_every_operator_and_gradient(main, capsys):
    with pytest.raises(SystemExit):
        main(["rotate", "nothing"])
    _, listed = capsys.readouterr().err.split("no workload's name holds 'nothing'; there are:\n")
    found = {(name.split()[0], name.endswith("gradient")) for name in listed.splitlines()}
    operators = list(filter(on_a_chip, SPECS))
    assert {op for op, gradient in found if not gradient} == set(operators)
    assert {op for op, gradient in found if gradient} == {
        op for op in operators if SPECS[op].gradients
    }

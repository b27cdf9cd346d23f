import shutil
import subprocess

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, nn, ops
from mindspore.train import serialization

import ms_ops
from ms_ops.backends import aot
from ms_ops.tensors import execution_mode
from tests.formats.test_stored import GRAPHS, STORED, assert_identical, recorded
from tests.support import on

IMAGE = np.arange(6, dtype=np.float32).reshape(2, 3)
DOUBLING = """
#include <cstdint>
extern "C" int Double(int, void** p, int*, int64_t** shapes, const char**, void*, void*) {
  for (int i = 0; i < shapes[0][0] * shapes[0][1]; ++i) ((float*)p[1])[i] = 2 * ((float*)p[0])[i];
  return 0;
}
"""


class Turn(nn.Cell):
    def __init__(self, then=ops.abs):
        super().__init__()
        self.scale, self.then = ms.Parameter(IMAGE + 1), then

    def construct(self, image):
        if image.sum() > 0:  # The branches are graphs of their own.
            return self.then(ms_ops.rotate(image * self.scale, 180))
        return ms_ops.rotate(image, 180, axes=(1, 0))


TURNED = (IMAGE * (IMAGE + 1))[::-1, ::-1]


@pytest.fixture(autouse=True)
def _graphs():
    with on("cpu"), execution_mode(ms.GRAPH_MODE):
        yield


def exported(network, folder, monkeypatch):
    """By an installation that is gone, and whose library's place holds something else."""
    old = folder / "old place" / "renamed.so"
    old.parent.mkdir()
    old.symlink_to(aot.BINDING)
    with monkeypatch.context() as patch:
        patch.setattr(aot, "BINDING", old)
        patch.setattr(aot, "_primitives", {})
        ms.export(network, Tensor(IMAGE), file_name=str(folder / "net"), file_format="MINDIR")
    old.unlink()
    old.write_text("not a library")
    (file,) = folder.glob("net*.mindir")
    return file


def run(file, *arrays):
    return nn.GraphCell(ms_ops.load_mindir(file))(*map(Tensor, arrays))


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_released_file_runs_as_it_was_stored(graph):
    inputs, outputs = recorded(graph)
    found = run(STORED / f"{graph}.mindir", *inputs.values())
    assert_identical([each.asnumpy() for each in found], outputs)


def test_our_operators_move_and_another_library_s_stay(tmp_path, monkeypatch):
    library = tmp_path / "libms_ops.so"  # Not ours, for all its name.
    command = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", library]
    subprocess.run(command, input=DOUBLING, text=True, check=True)
    double = ops.Custom(f"{library}:Double", lambda x: x, lambda x: x, "aot")
    file = exported(Turn(double), tmp_path, monkeypatch)
    before = file.read_bytes()
    assert b"old place/renamed.so" in before and bytes(aot.BINDING) not in before
    np.testing.assert_array_equal(run(str(file), IMAGE).asnumpy(), 2 * TURNED)
    np.testing.assert_array_equal(run(file, -IMAGE).asnumpy(), -IMAGE[::-1, ::-1])
    assert file.read_bytes() == before


def test_parameters_that_were_saved_apart_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(serialization, "TOTAL_SAVE", 0)
    file = exported(Turn(), tmp_path, monkeypatch)
    np.testing.assert_array_equal(run(file, IMAGE).asnumpy(), TURNED)
    shutil.rmtree(tmp_path / "net_variables")
    with pytest.raises(FileNotFoundError, match="needs net_variables/data_0 beside it"):
        ms_ops.load_mindir(file)


def test_a_file_without_our_operators_loads(tmp_path):
    ms.export(nn.ReLU(), Tensor(IMAGE), file_name=str(tmp_path / "relu"), file_format="MINDIR")
    np.testing.assert_array_equal(run(tmp_path / "relu.mindir", IMAGE).asnumpy(), IMAGE)


def test_a_file_from_the_emulator_is_refused(tmp_path):
    with on("emulator-ascend910b"):
        ms.export(Turn(), Tensor(IMAGE), file_name=str(tmp_path / "net"), file_format="MINDIR")
    with pytest.raises(ValueError, match="only a file from 'cpu' can move"):
        ms_ops.load_mindir(tmp_path / "net.mindir")


@pytest.mark.parametrize("kept", [0, 7, 20_000])
def test_a_damaged_file_is_refused(kept, tmp_path):
    (tmp_path / "cut.mindir").write_bytes((STORED / "static_float32.mindir").read_bytes()[:kept])
    with pytest.raises(ValueError, match="cut.mindir is truncated, encrypted, or not a MindIR"):
        ms_ops.load_mindir(tmp_path / "cut.mindir")

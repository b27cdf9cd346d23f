"""A network that attends to its own pillars: counted rows and five inputs in one gradient."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, nn

import ms_ops
from ms_ops.tensors import execution_mode
from tests.support import assert_close, expected, on, run_python

SHAPES, STARTS = np.int32([[2, 3]]), np.int32([0])


class Pillars(nn.Cell):
    """Each pillar is a query, whose mean row holds a location and whose largest a weight."""

    def __init__(self):
        super().__init__()
        self.shapes, self.starts = Tensor(SHAPES), Tensor(STARTS)

    def construct(self, feats, coors, value):
        means, _ = ms_ops.dynamic_scatter(feats[:, :2], coors, "mean")
        largest, _ = ms_ops.dynamic_scatter(feats[:, 2:], coors)
        locations, weights = means.reshape(1, -1, 1, 1, 1, 2), largest.reshape(1, -1, 1, 1, 1)
        return ms_ops.multi_scale_deformable_attn(
            value, self.shapes, self.starts, locations, weights
        )


class WithGradients(nn.Cell):
    def __init__(self):
        super().__init__()
        self.pillars = Pillars()

    def construct(self, feats, coors, value):
        attended, gradients = ms.value_and_grad(self.pillars, (0, 2))(feats, coors, value)
        return attended, gradients[0], gradients[1]


def frame(rows):
    rng = np.random.default_rng(rows)
    feats, value = rng.random((rows, 3), np.float32), rng.random((1, 6, 1, 5), np.float32)
    return feats, rng.integers(-1, 5, (rows, 2), np.int32), value


def oracle(feats, coors, value):
    mean = {"feats": feats[:, :2], "coors": coors, "reduce_type": "mean"}
    largest = {"feats": feats[:, 2:], "coors": coors}
    attention = {
        "value": value,
        "value_spatial_shapes": SHAPES,
        "value_level_start_index": STARTS,
        "sampling_locations": expected("dynamic_scatter", mean)[0].reshape(1, -1, 1, 1, 1, 2),
        "attention_weights": expected("dynamic_scatter", largest)[0].reshape(1, -1, 1, 1, 1),
    }
    (attended,) = expected("multi_scale_deformable_attn", attention)
    to_value, to_locations, to_weights = expected(
        "multi_scale_deformable_attn", attention, np.ones_like(attended)
    )
    to_feats = expected("dynamic_scatter", mean, to_locations.reshape(-1, 2))
    to_feats += expected("dynamic_scatter", largest, to_weights.reshape(-1, 1))
    return [attended, np.hstack(to_feats), to_value]


def unknown_rows():
    feats, coors = (
        Tensor(shape=[None, 3], dtype=ms.float32),
        Tensor(shape=[None, 2], dtype=ms.int32),
    )
    return feats, coors, Tensor(frame(1)[2])


@pytest.mark.parametrize(
    ("target", "way"),
    [("cpu", "pynative"), ("cpu", "graph"), ("cpu", "dynamic"), ("python", "pynative")],
)
def test_frames_of_any_length_with_their_gradients(target, way):
    with on(target), execution_mode(ms.PYNATIVE_MODE if way == "pynative" else ms.GRAPH_MODE):
        network = WithGradients()
        if way == "dynamic":
            network.set_inputs(*unknown_rows())
        for arrays in map(frame, (90, 7)):
            found = network(*map(Tensor, arrays))
            assert_close([each.asnumpy() for each in found], oracle(*arrays), 1e-5)


def doubled_means(feats, coors):
    return 2 * ms_ops.dynamic_scatter(feats, coors, "mean")[0]


def test_an_eager_gradient_of_compiled_counted_rows():
    feats, coors, _ = frame(40)
    args = {"feats": feats, "coors": coors, "reduce_type": "mean"}
    twos = np.full_like(expected("dynamic_scatter", args)[0], 2)
    with on("cpu"):
        found = ms.grad(ms.jit(doubled_means))(Tensor(feats), Tensor(coors))
    assert_close([found.asnumpy()], expected("dynamic_scatter", args, twos), 1e-6)


LOAD_AND_RUN = """
import sys, mindspore as ms, numpy as np
ms.set_context(mode=ms.GRAPH_MODE)
network = ms.nn.GraphCell(ms.load("pillars.mindir"))
found = network(*map(ms.Tensor, np.load("inputs.npz").values()))
np.savez("outputs.npz", *[each.asnumpy() for each in found])
assert "ms_ops" not in sys.modules
"""


def test_it_is_exported_with_its_gradients_and_runs_in_a_new_process(tmp_path):
    with on("cpu"), execution_mode(ms.GRAPH_MODE):
        name = str(tmp_path / "pillars")
        ms.export(WithGradients(), *unknown_rows(), file_name=name, file_format="MINDIR")
    np.savez(tmp_path / "inputs.npz", *frame(50))
    done = run_python("-c", LOAD_AND_RUN, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_close(list(np.load(tmp_path / "outputs.npz").values()), oracle(*frame(50)), 1e-5)

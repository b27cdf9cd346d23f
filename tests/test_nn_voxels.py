"""The Cells `Voxelization` and `DynamicScatter`, inside networks."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, amp, nn, ops

from ms_ops import DynamicScatter, Voxelization
from ms_ops.tensors import execution_mode
from tests.ops.dense_support import normal
from tests.support import assert_close, expected

SIZE, RANGE = [0.5, 0.5, 2], [-2, -1.5, -2, 2, 1.5, 2]
GRID = {"voxel_size": SIZE, "coors_range": RANGE}

both_modes = pytest.mark.parametrize(
    "mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE], ids=["pynative", "graph"]
)


def arrays(tensors):
    return [each.asnumpy() for each in tensors]


class Holder(nn.Cell):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def construct(self, points):
        return self.layer(points)


@both_modes
def test_the_limit_follows_training_and_testing(mode):
    network, points = Holder(Voxelization(SIZE, RANGE, 3, [5, 11])), normal((99, 4))
    with execution_mode(mode):
        for training, limit in [(True, 5), (False, 11), (True, 5)]:
            found = network.set_train(training)(Tensor(points))
            args = {"points": points, **GRID, "max_points": 3, "max_voxels": limit}
            assert_close(arrays(found), expected("voxelization", args), 0)


class Encoder(nn.Cell):
    """Dynamic voxelization of a batch: each voxel's reduced points, times a weight."""

    def __init__(self, average):
        super().__init__()
        self.voxelize = Voxelization(SIZE, RANGE, -1, (-1, -1))
        self.scatter = DynamicScatter(SIZE, RANGE, average)

    def encode(self, points, batch):
        return self.scatter(points, ops.cat((batch, self.voxelize(points)), 1))

    def loss(self, points, batch):
        feats, coors = self.encode(points, batch)
        return (feats * feats).sum() / 2, feats, coors

    def construct(self, points, batch):
        gradient, (feats, coors) = ms.grad(self.loss, has_aux=True)(points, batch)
        return feats, coors, gradient


@pytest.mark.parametrize(
    ("mode", "average"),
    [(ms.PYNATIVE_MODE, False), (ms.PYNATIVE_MODE, True), (ms.GRAPH_MODE, False)],
    ids=["pynative-max", "pynative-mean", "graph-max"],
)
def test_a_batch_in_any_order_and_of_changing_length(mode, average):
    with execution_mode(mode):
        network = Encoder(average)
        if mode == ms.GRAPH_MODE:
            network.set_inputs(
                Tensor(shape=[None, 4], dtype=ms.float32), Tensor(shape=[None, 1], dtype=ms.int32)
            )
        for count in (300, 77):
            points = normal((count, 4))
            batch = np.random.default_rng(0).choice(np.int32([3, 0, 1]), (count, 1))
            (cells,) = expected("voxelization", {"points": points, **GRID, "max_points": -1})
            args = {"feats": points, "coors": np.hstack([batch, cells])}
            args["reduce_type"] = "mean" if average else "max"
            wanted = expected("dynamic_scatter", args)
            wanted += expected("dynamic_scatter", args, wanted[0])
            assert_close(arrays(network(Tensor(points), Tensor(batch))), wanted, 2e-6)


class Pooled(nn.Cell):
    def __init__(self):
        super().__init__()
        self.voxelize = Voxelization(SIZE, RANGE, -1)
        self.scatter = DynamicScatter(SIZE, RANGE, False)

    def construct(self, points):
        coors = self.voxelize(points)
        return self.scatter(points, coors)


@pytest.mark.parametrize("level", ["O1", "O2", "O3", "auto"], ids=str.lower)
def test_mixed_precision_moves_no_point_to_another_voxel(level):
    points = np.float32([[0.4999, 0, 0], [0.5001, 0, 0], [0.4998, 0, 0]])
    feats, coors = arrays(amp.auto_mixed_precision(Pooled(), level)(Tensor(points)))
    assert coors.tolist() == [[1, 3, 4], [1, 3, 5]]
    assert_close([feats], [points[:2]], 0)


def test_a_graph_cast_to_float16_keeps_its_coordinates():
    layer = Voxelization(SIZE, RANGE, 2).to_float(ms.float16)
    points = np.float32([[0.4999, 0, 0], [0.5001, 0, 0]])
    with execution_mode(ms.GRAPH_MODE):
        voxels, coors, _ = arrays(Holder(layer)(Tensor(points)))
    assert coors.tolist() == [[1, 3, 4], [1, 3, 5]]
    assert_close([voxels[:, 0]], [points], 0)


def test_a_graph_cast_to_float16_keeps_its_voxels_centres():
    layer = DynamicScatter(SIZE, RANGE, True).to_float(ms.float16)
    points, coors = np.float32([[70.01, 0, 0], [70.03, 0, 0]]), np.zeros((2, 3), np.int32)
    with execution_mode(ms.GRAPH_MODE):
        centres, _ = arrays(layer(Tensor(points), Tensor(coors)))
    assert_close([centres], [np.float32([[70.02, 0, 0]])], 1e-6)


@both_modes
def test_an_array_gives_arrays_in_either_mode(mode):
    layer, points = Voxelization(SIZE, RANGE, 3, 11), normal((99, 4))
    wanted = expected("voxelization", {"points": points, **GRID, "max_points": 3, "max_voxels": 11})
    with execution_mode(mode):
        for found in (layer(points), layer(points=points)):
            assert all(isinstance(each, np.ndarray) for each in found)
            assert_close(found, wanted, 0)


def test_the_settings_may_be_arrays_and_are_kept():
    layer = Voxelization(np.float32([0.05, 0.05, 0.1]), np.array([0, -40, -3, 70.4, 40, 1]), 5)
    assert (layer.grid_size, layer.max_voxels) == ((1408, 1600, 40), (20000, 20000))


@pytest.mark.parametrize(
    ("cell", "arguments", "error", "message"),
    [
        (Voxelization, ([1, 0, 1], RANGE, 5), ValueError, "voxel_size must be positive"),
        (Voxelization, (SIZE, [0] * 6, 5), ValueError, "point_cloud_range is empty"),
        (Voxelization, (SIZE, RANGE, 0), ValueError, "max_num_points must be at least 1, or -1"),
        (Voxelization, (SIZE, RANGE, 5, (1, 2, 3)), ValueError, r"max_voxels .* \(training, "),
        (Voxelization, (SIZE, RANGE, 5, (1, 2.0)), TypeError, "max_voxels must be an integer"),
        (Voxelization, (SIZE, RANGE, 5, 9, "no"), TypeError, "deterministic must be True or"),
        (Voxelization, (SIZE, RANGE, 5, {"train": 9}), TypeError, "max_voxels takes .* got dict"),
        (DynamicScatter, (SIZE, RANGE[:3], True), ValueError, "point_cloud_range must be 6 num"),
        (DynamicScatter, (SIZE, RANGE, "max"), TypeError, "average_points must be True or"),
    ],
)
def test_bad_arguments(cell, arguments, error, message):
    with pytest.raises(error, match=f"^{cell.__name__}: {message}"):
        cell(*arguments)

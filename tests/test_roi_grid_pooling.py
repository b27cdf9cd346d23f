"""PV-RCNN's RoI-grid pooling on stacked scans, against plain NumPy."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, Tensor, nn, ops

import ms_ops
from ms_ops.tensors import execution_mode

GRID, RADIUS, SLOTS, CHANNELS, WIDTH = 3, 0.8, 8, 5, 7
# The middles of a box's cells, as fractions of its size from its centre.
CELLS = ((np.argwhere(np.ones((GRID,) * 3)) + 0.5) / GRID - 0.5).astype(np.float32)
WEIGHT = np.random.default_rng(0).normal(size=(WIDTH, 3 + CHANNELS)).astype(np.float32)


class RoIGridPool(nn.Cell):
    """Each grid point of each RoI takes the maximum of a layer over the keypoints around it."""

    def __init__(self):
        super().__init__()
        self.cells, self.weight = Tensor(CELLS), Parameter(Tensor(WEIGHT))

    def construct(self, features, xyz, xyz_counts, rois, roi_counts):
        local = self.cells * rois[:, None, 3:6]
        cos, sin = ops.cos(rois[:, 6:]), ops.sin(rois[:, 6:])
        x, y, z = local[:, :, 0], local[:, :, 1], local[:, :, 2]
        turned = ops.stack([x * cos - y * sin, x * sin + y * cos, z], 2)
        centers = (turned + rois[:, None, :3]).reshape(-1, 3)
        counts = roi_counts * len(CELLS)

        indices = ms_ops.ball_query(0, RADIUS, SLOTS, xyz, centers, xyz_counts, counts)
        filled = (indices[:, :1] != -1).astype(features.dtype)[:, :, None]
        offsets = ms_ops.grouping_operation(xyz, indices, xyz_counts, counts) - centers[:, :, None]
        grouped = ms_ops.grouping_operation(features, indices, xyz_counts, counts)
        joined = ops.cat([offsets, grouped], 1) * filled
        hidden = ops.relu((self.weight[None, :, :, None] * joined[:, None]).sum(2))
        return ops.amax(hidden, 2).reshape(-1, len(CELLS), WIDTH)


class WithGradients(nn.Cell):
    def __init__(self):
        super().__init__()
        self.pool = RoIGridPool()
        self.gradients = ms.value_and_grad(self.loss, 0, self.pool.weight, has_aux=True)

    def loss(self, features, xyz, xyz_counts, rois, roi_counts, grad):
        pooled = self.pool(features, xyz, xyz_counts, rois, roi_counts)
        return (pooled * grad).sum(), pooled

    def construct(self, features, xyz, xyz_counts, rois, roi_counts, grad):
        (_, pooled), gradients = self.gradients(features, xyz, xyz_counts, rois, roi_counts, grad)
        return pooled, gradients[0], gradients[1]


def scene(points, boxes):
    """The scans cover the same ground, so a ball that looked into the other would find points."""
    rng = np.random.default_rng(points)
    low, high = [-3, -3, -1, 3, 1.5, 1.4, -np.pi], [3, 3, 1, 5, 2, 2, np.pi]
    return (
        rng.normal(size=(sum(points), CHANNELS)).astype(np.float32),
        rng.uniform([-3, -3, -1], [3, 3, 1], (sum(points), 3)).astype(np.float32),
        np.int32(points),
        rng.uniform(low, high, (sum(boxes), 7)).astype(np.float32),
        np.int32(boxes),
        rng.normal(size=(sum(boxes), len(CELLS), WIDTH)).astype(np.float32),
    )


def in_numpy(features, xyz, xyz_counts, rois, roi_counts, grad):
    """The result, its gradients to the features and the weight, and the points in each ball."""
    pooled, sizes = np.zeros(grad.shape), []
    to_features, to_weight = np.zeros(features.shape), np.zeros(WEIGHT.shape)
    scan_of_point, scan_of_roi = np.repeat([0, 1], xyz_counts), np.repeat([0, 1], roi_counts)
    for roi, cell in np.ndindex(grad.shape[:2]):
        cos, sin = np.cos(rois[roi, 6]), np.sin(rois[roi, 6])
        turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]], np.float64)
        offsets = xyz - (rois[roi, :3] + turn @ (CELLS[cell] * rois[roi, 3:6]))
        near = (np.linalg.norm(offsets, axis=1) < RADIUS) & (scan_of_point == scan_of_roi[roi])
        sizes.append(near.sum())
        if not near.any():
            continue
        rows = np.flatnonzero(near)[:SLOTS]
        joined = np.hstack([offsets[rows], features[rows]])
        hidden = joined @ WEIGHT.T
        pooled[roi, cell], winners = np.maximum(hidden.max(0), 0), hidden.argmax(0)
        slope = (grad[roi, cell] * (pooled[roi, cell] > 0))[:, None]
        np.add.at(to_features, rows[winners], slope * WEIGHT[:, 3:])
        to_weight += slope * joined[winners]
    return (pooled, to_features, to_weight), np.array(sizes)


@pytest.mark.parametrize("dynamic", [False, True], ids=["pynative", "dynamic_graph"])
def test_roi_grid_pooling_and_its_gradients_match_numpy(dynamic):
    scenes = [scene((400, 90), (3, 5)), scene((33, 520), (2, 4))]
    with execution_mode(ms.GRAPH_MODE if dynamic else ms.PYNATIVE_MODE):
        network = WithGradients()
        if dynamic:
            network.set_inputs(
                *[Tensor(shape=[None, *a.shape[1:]], dtype=Tensor(a).dtype) for a in scenes[0]]
            )
        for arrays in scenes:
            wanted, sizes = in_numpy(*arrays)
            assert sizes.min() == 0 and 1 in sizes and sizes.max() > SLOTS
            for found, expected in zip(network(*map(Tensor, arrays)), wanted, strict=True):
                np.testing.assert_allclose(found.asnumpy(), expected, rtol=1e-4, atol=1e-4)

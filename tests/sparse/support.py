"""Sparse tensors to test on, and the example backbones."""

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn

import ms_ops
import ms_ops.sparse as spconv

KITTI_SHAPE = (41, 1600, 1408)


def scattered(rows, channels, shape, batches=2, seed=0):
    """Features, and distinct sites in no order."""
    rng = np.random.default_rng(seed)
    cells = rng.choice(batches * np.prod(shape), rows, replace=False)
    indices = np.stack(np.unravel_index(cells, (batches, *shape)), 1).astype(np.int32)
    return rng.normal(size=(rows, channels)).astype(np.float32), indices


def tensor(rows=40, channels=2, shape=(5, 6, 7), seed=0):
    return spconv.SparseConvTensor(
        *map(Tensor, scattered(rows, channels, shape, 2, seed)), shape, 2
    )


def voxels_of(scan):
    """SECOND's input: the mean point of each voxel of `KITTI_SHAPE`, and its site."""
    extent = (0, -40, -3, 70.4, 40, 1)
    voxels, coors, counts = ms_ops.voxelization(scan, (0.05, 0.05, 0.1), extent, 5, 40_000)
    return voxels.sum(1) / counts[:, None].astype(np.float32), np.pad(coors, ((0, 0), (1, 0)))


def any_rows(channels, columns=4):
    return Tensor(shape=[None, channels], dtype=ms.float32), Tensor(
        shape=[None, columns], dtype=ms.int32
    )


class Around(nn.Cell):
    """A sparse Cell from features and indices to features and indices, as a graph needs it."""

    def __init__(self, cell, shape=(5, 6, 7)):
        super().__init__()
        self.cell, self.shape = cell, shape

    def construct(self, features, indices):
        out = self.cell(spconv.SparseConvTensor(features, indices, self.shape, 2))
        return out["features"], out["indices"]


class Gradients(nn.Cell):
    """A network's features, and a loss's gradients to its input's and to its weights.

    The loss needs no order of the rows, and unlike a square is not held nearly constant by a norm.
    """

    def __init__(self, network):
        super().__init__(auto_prefix=False)
        self.network = network
        self.gradients = ms.grad(self.loss, 0, network.trainable_params(), has_aux=True)

    def loss(self, features, indices):
        out = self.network(features, indices)[0]
        return (3 * out.astype(ms.float32)).sin().sum(), out

    def construct(self, features, indices):
        (to_features, to_weights), (out,) = self.gradients(features, indices)
        return (out, to_features) + to_weights


def assert_near(actual, wanted, tolerance=1e-5):
    """Relative to the largest wanted value."""
    actual, wanted = (np.asarray(each, np.float64) for each in (actual, wanted))
    assert actual.shape == wanted.shape
    np.testing.assert_allclose(actual, wanted, 0, tolerance * np.abs(wanted).max(initial=0) + 1e-7)

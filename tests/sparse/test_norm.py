"""The fused norm against MindSpore's own Cells."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, nn

import ms_ops.sparse as spconv
from ms_ops.tensors import execution_mode
from tests.sparse.support import Around, Gradients, any_rows, assert_near, scattered


class OnFeatures(nn.Cell):
    def __init__(self, *cells):
        super().__init__()
        self.cells_in_turn = nn.SequentialCell(*cells)

    def construct(self, features, indices):
        return self.cells_in_turn(features), indices


def norm(kind=nn.BatchNorm1d, **options):
    cell = kind(3, 1e-2, 0.7, **options)
    cell.gamma.set_data(Tensor([0.5, -1, 2]))
    cell.beta.set_data(Tensor([0.1, 0.2, -0.3]))
    return cell


NETWORKS = {
    "fused": lambda **options: Around(spconv.SparseSequential(norm(**options), nn.ReLU())),
    "called": lambda: OnFeatures(norm(spconv.SparseBatchNorm, relu=True)),
}


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [(kind, mode, {}) for kind in NETWORKS for mode in (ms.PYNATIVE_MODE, ms.GRAPH_MODE)]
    + [("fused", ms.PYNATIVE_MODE, {"use_batch_statistics": each}) for each in (True, False)]
    + [("fused", ms.PYNATIVE_MODE, {"affine": False})],
)
def test_values_gradients_and_running_statistics_are_mindspores(kind, mode, options):
    ours, theirs = (
        Gradients(NETWORKS[kind](**options)),
        Gradients(OnFeatures(norm(**options), nn.ReLU())),
    )
    ours.set_inputs(*any_rows(3))
    for rows, training in [(30, True), (7, True), (12, False), (2, True)]:
        inputs = list(map(Tensor, scattered(rows, 3, (5, 6, 7), seed=rows)))
        with execution_mode(mode):
            found = ours.set_train(training)(*inputs)
        wanted = theirs.set_train(training)(*inputs)
        found, wanted = (*found, *ours.get_parameters()), (*wanted, *theirs.get_parameters())
        for each, reference in zip(found, wanted, strict=True):
            assert_near(each.asnumpy(), reference.asnumpy(), 1e-4)


class Doubling(nn.BatchNorm1d):
    def construct(self, features):
        return 2 * features


def test_a_subclass_and_a_replaced_child_are_called():
    network = Around(spconv.SparseSequential(nn.BatchNorm1d(3), nn.ReLU()))
    features, indices = scattered(9, 3, (5, 6, 7))
    network(Tensor(features), Tensor(indices))
    setattr(network.cell, "0", Doubling(3))
    out = network(Tensor(features), Tensor(indices))[0]
    np.testing.assert_array_equal(out.asnumpy(), np.maximum(2 * features, 0))

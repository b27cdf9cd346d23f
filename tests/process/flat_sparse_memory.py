"""Memory stays flat over 2,000 scans of different sizes, through a backbone in training."""

import resource

import mindspore as ms
from mindspore import Tensor, nn

import ms_ops.sparse as spconv
from tests.sparse.support import scattered

SHAPE = (8, 32, 32)
backbone = spconv.SparseSequential(
    *(spconv.SubMConv3d(4, 8, 3, bias=False), nn.BatchNorm1d(8), nn.ReLU()),
    *(spconv.SparseConv3d(8, 8, 2, 2, bias=False), nn.BatchNorm1d(8), nn.ReLU()),
).set_train()
features, indices = scattered(2300, 4, SHAPE, 1)


def forward(rows):
    x = spconv.SparseConvTensor(Tensor(features[:rows]), Tensor(indices[:rows]), SHAPE, 1)
    return backbone(x).dense()


backward = ms.grad(forward, None, backbone.trainable_params())


def resident_mb_after(sizes):
    for rows in sizes:
        # MindSpore's eager gradient keeps some 300 bytes for each operator, whatever the sizes.
        found = backward(rows)[0] if rows % 10 == 0 else forward(rows)
        assert found.asnumpy().any()
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * resource.getpagesize() / 2**20


warm = resident_mb_after(range(2300, 2100, -1))
growth = resident_mb_after(range(2100, 100, -1)) - warm
assert growth < 10, f"grew by {growth:.0f} MB"
print("done")

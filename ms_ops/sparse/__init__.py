"""Sparse convolution. `import ms_ops.sparse as spconv` stands for `import spconv.pytorch`."""

from ms_ops.sparse.layers import (
    SparseConv2d,
    SparseConv3d,
    SparseInverseConv2d,
    SparseInverseConv3d,
    SparseMaxPool2d,
    SparseMaxPool3d,
    SubMConv2d,
    SubMConv3d,
)
from ms_ops.sparse.modules import SparseModule, SparseSequential
from ms_ops.sparse.norm import SparseBatchNorm
from ms_ops.sparse.tensor import SparseConvTensor, dense, from_dense, replace_feature
from ms_ops.sparse.weights import convert_weight

__all__ = [
    "SparseBatchNorm",
    "SparseConv2d",
    "SparseConv3d",
    "SparseConvTensor",
    "SparseInverseConv2d",
    "SparseInverseConv3d",
    "SparseMaxPool2d",
    "SparseMaxPool3d",
    "SparseModule",
    "SparseSequential",
    "SubMConv2d",
    "SubMConv3d",
    "convert_weight",
    "dense",
    "from_dense",
    "replace_feature",
]

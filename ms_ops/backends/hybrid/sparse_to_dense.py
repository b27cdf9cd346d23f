"""Putting a sparse tensor's rows on its grid."""

from __future__ import annotations

import math

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, interpreted
from ms_ops.backends.hybrid._sites import checked_keys


@interpreted
def sparse_to_dense(features: Array, indices: Array, *attrs: int) -> Array:
    sizes, channels_first = attrs[:4], attrs[4]
    dense = np.zeros((sizes[0], math.prod(sizes[1:]), features.shape[1]), features.dtype)
    dense[_cells(indices, sizes)] = features
    return dense.transpose(0, 2, 1) if channels_first else dense


@interpreted
def sparse_to_dense_grad(features: Array, indices: Array, grad: Array, *attrs: int) -> Array:
    sizes, channels_first = attrs[:4], attrs[4]
    rows = np.moveaxis(grad, 1, -1) if channels_first else grad
    return rows.reshape(sizes[0], -1, features.shape[1])[_cells(indices, sizes)]


def _cells(indices: Array, sizes: tuple[int, ...]) -> tuple[Array, Array]:
    """Each site's batch, and its place in that grid."""
    keys = checked_keys("sparse_to_dense", "indices", indices, sizes)
    return np.divmod(keys, math.prod(sizes[1:]))

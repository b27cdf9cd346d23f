"""Reducing the rows that share a voxel."""

from __future__ import annotations

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, interpreted

MAX, SUM, MEAN = range(3)


@interpreted
def dynamic_scatter(feats: Array, coors: Array, reduce_type: int) -> tuple[Array, ...]:
    kept = (coors >= 0).all(axis=1)
    voxel_coors, voxels = np.unique(coors[kept], axis=0, return_inverse=True)
    inverse = np.full(len(coors), -1, np.int32)
    inverse[kept] = voxels
    voxel_feats = _reduced(feats[kept], voxels, len(voxel_coors), reduce_type)
    return voxel_feats, voxel_coors, inverse, np.array([len(voxel_coors)], np.int32)


@interpreted
def dynamic_scatter_grad(
    feats: Array, coors: Array, inverse: Array, grad: Array, reduce_type: int
) -> Array:
    rows = np.flatnonzero(inverse >= 0)
    voxels = inverse[rows]
    shares = grad[voxels]
    if reduce_type == MEAN:
        shares /= np.bincount(voxels)[voxels, None].astype(grad.dtype)
    if reduce_type == MAX:
        is_largest = feats[rows] == _reduced(feats[rows], voxels, len(grad), MAX)[voxels]
        winners = np.full(grad.shape, len(feats))
        np.minimum.at(winners, voxels, np.where(is_largest, rows[:, None], len(feats)))
        shares[winners[voxels] != rows[:, None]] = 0
    grad_feats = np.zeros_like(feats)
    grad_feats[rows] = shares
    return grad_feats


def _reduced(feats: Array, voxels: Array, count: int, reduce_type: int) -> Array:
    """`[count, C]`, from rows that each have a voxel."""
    result = np.full((count, feats.shape[1]), -np.inf if reduce_type == MAX else 0, feats.dtype)
    (np.fmax if reduce_type == MAX else np.add).at(result, voxels, feats)
    if reduce_type == MEAN:
        result /= np.bincount(voxels)[:, None].astype(feats.dtype)
    return result

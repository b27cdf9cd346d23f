"""Summing camera features into the cells of a bird's-eye grid.

`bev_pool_v2` takes some of its points at a time, so that it never holds all its products.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, common_type, interpreted

_POINTS_AT_A_TIME = 4096


@interpreted
def bev_pool(
    feats: Array, coords: Array, batch: int, layers: int, height: int, width: int
) -> Array:
    pooled = np.zeros((batch, layers, height, width, feats.shape[1]), feats.dtype)
    on_grid, cells = _cells(coords, pooled.shape[:4])
    np.add.at(pooled, cells, feats[on_grid])
    return np.moveaxis(pooled, -1, 1)


@interpreted
def bev_pool_grad(
    feats: Array, coords: Array, grad: Array, batch: int, layers: int, height: int, width: int
) -> Array:
    on_grid, cells = _cells(coords, (batch, layers, height, width))
    grad_feats = np.zeros_like(feats)
    grad_feats[on_grid] = np.moveaxis(grad, 1, -1)[cells]
    return grad_feats


@interpreted
def bev_pool_v2(
    depth: Array,
    feat: Array,
    ranks_depth: Array,
    ranks_feat: Array,
    ranks_bev: Array,
    starts: Array,
    lengths: Array,
    batch: int,
    layers: int,
    height: int,
    width: int,
    channels: int,
) -> Array:
    depth, feat = common_type(depth, feat)
    pooled = np.zeros((batch, layers, height, width, channels), feat.dtype)
    ranks = ranks_depth, ranks_feat, ranks_bev
    for depths, pixels, cells in _terms(depth, feat, pooled, ranks, starts, lengths):
        np.add.at(pooled, cells, depth[depths][:, None] * feat[pixels])
    return np.moveaxis(pooled, -1, 1)


@interpreted
def bev_pool_v2_grad(
    depth: Array,
    feat: Array,
    ranks_depth: Array,
    ranks_feat: Array,
    ranks_bev: Array,
    starts: Array,
    lengths: Array,
    grad: Array,
    batch: int,
    layers: int,
    height: int,
    width: int,
    channels: int,
) -> tuple[Array, Array]:
    depth, feat, grad = common_type(depth, feat, np.moveaxis(grad, 1, -1))
    grad_depth, grad_feat = np.zeros_like(depth), np.zeros_like(feat)
    ranks = ranks_depth, ranks_feat, ranks_bev
    for depths, pixels, cells in _terms(depth, feat, grad, ranks, starts, lengths):
        np.add.at(grad_depth, depths, (grad[cells] * feat[pixels]).sum(axis=1))
        np.add.at(grad_feat, pixels, depth[depths][:, None] * grad[cells])
    return grad_depth, grad_feat


def _cells(coords: Array, grid: tuple[int, ...]) -> tuple[Array, tuple[Array, ...]]:
    """Which rows are on the grid, and their index into it."""
    places = coords[:, [3, 2, 0, 1]]
    on_grid = ((places >= 0) & (places < grid)).all(axis=1)
    return on_grid, tuple(places[on_grid].T)


def _terms(
    depth: Array, feat: Array, grid: Array, ranks: tuple[Array, ...], starts: Array, lengths: Array
) -> Iterator[list[tuple[Array, ...]]]:
    """For some of the intervals' points at a time, their indices into the three arrays."""
    shapes = depth.shape, feat.shape[:-1], grid.shape[:-1]
    names = ("ranks_depth", "depths"), ("ranks_feat", "pixels"), ("ranks_bev", "cells")
    for (name, items), each, count in zip(names, ranks, map(math.prod, shapes)):
        for at in np.flatnonzero((each < 0) | (each >= count))[:1]:
            raise RuntimeError(
                f"bev_pool_v2: {name}[{at}] is {each[at]}, out of range for {count} {items}"
            )
    points, starts, lengths = len(ranks[0]), starts.astype(np.int64), lengths.astype(np.int64)
    for at in np.flatnonzero((starts < 0) | (lengths < 0) | (lengths > points - starts))[:1]:
        raise RuntimeError(
            f"bev_pool_v2: interval {at} starts at {starts[at]} and has length {lengths[at]}, "
            f"out of range for {points} points"
        )
    ends, total = lengths.cumsum(), lengths.sum()
    for first in range(0, total, _POINTS_AT_A_TIME):
        terms = np.arange(first, min(first + _POINTS_AT_A_TIME, total))
        interval = np.searchsorted(ends, terms, side="right")
        point = terms - ends[interval] + lengths[interval] + starts[interval]
        flat = ranks[0][point], ranks[1][point], ranks[2][starts[interval]]
        yield list(map(np.unravel_index, flat, shapes))

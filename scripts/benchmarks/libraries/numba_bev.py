"""The numba loops that pool camera features into a bird's-eye grid."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import get_num_threads, njit, prange


def bev_pool(a: dict[str, Any]) -> Callable[[], Any]:
    grid = a["B"], a["D"], a["H"], a["W"]
    return lambda: _channels_first(_pool(a["feats"], a["coords"], grid, get_num_threads()))


def bev_pool_v2(a: dict[str, Any]) -> Callable[[], Any]:
    names = "ranks_depth", "ranks_feat", "ranks_bev", "interval_starts", "interval_lengths"
    shape = tuple(a["bev_feat_shape"])
    tensors = a["depth"].ravel(), a["feat"].reshape(-1, shape[4]), *(a[name] for name in names)
    return lambda: _channels_first(_pool_v2(shape, *tensors))


@njit(parallel=True)
def _pool(feats: Any, coords: Any, grid: Any, threads: int) -> Any:
    """For rows that are all on the grid. Each thread adds those of a band of it."""
    pooled = np.zeros((grid[0], grid[1], grid[2], grid[3], feats.shape[1]), np.float32)
    for thread in prange(threads):
        low, high = grid[2] * thread // threads, grid[2] * (thread + 1) // threads
        for row in range(len(feats)):
            if low <= coords[row, 0] < high:
                sums = pooled[coords[row, 3], coords[row, 2], coords[row, 0], coords[row, 1]]
                for c in range(feats.shape[1]):
                    sums[c] += feats[row, c]
    return pooled


@njit(parallel=True, fastmath=True)
def _pool_v2(
    shape: Any, depth: Any, feat: Any, depths: Any, pixels: Any, cells: Any, starts: Any, sizes: Any
) -> Any:
    """For intervals that share no cell."""
    pooled = np.zeros((shape[0] * shape[1] * shape[2] * shape[3], shape[4]), np.float32)
    for i in prange(len(starts)):
        sums = pooled[cells[starts[i]]]
        for p in range(starts[i], starts[i] + sizes[i]):
            weight, values = depth[depths[p]], feat[pixels[p]]
            for c in range(len(sums)):
                sums[c] += weight * values[c]
    return pooled.reshape(shape)


@njit(parallel=True)
def _channels_first(pooled: Any) -> Any:
    batch, layers, height, width, channels = pooled.shape
    moved = np.empty((batch, channels, layers, height, width), np.float32)
    for y in prange(height):
        for b, z in np.ndindex(batch, layers):
            for c in range(channels):
                for x in range(width):
                    moved[b, c, z, y, x] = pooled[b, z, y, x, c]
    return moved

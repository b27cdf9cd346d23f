"""The numba loops for the operators of voxel detectors."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import njit, prange


def voxelization(a: dict[str, Any]) -> Callable[[], Any]:
    size, extent = np.array(a["voxel_size"], np.float32), np.array(a["coors_range"], np.float32)
    grid = np.round((extent[3:] - extent[:3]) / size).astype(int)
    table = np.full(grid[::-1], -1, np.int32)
    return partial(_voxelize, a["points"], size, extent, table, a["max_points"], a["max_voxels"])


def dynamic_scatter(a: dict[str, Any]) -> Callable[[], Any]:
    return partial(_scatter_max, a["feats"], a["coors"])


def stacked_ball_query(a: dict[str, Any]) -> Callable[[], Any]:
    starts = np.r_[0, np.cumsum(a["xyz_batch_cnt"])]
    scan_of = np.repeat(np.arange(len(starts) - 1), a["center_xyz_batch_cnt"])
    radius = np.float32(a["max_radius"])
    return partial(_ball_query, a["xyz"], starts, a["center_xyz"], scan_of, radius, a["sample_num"])


def voxel_query(a: dict[str, Any]) -> Callable[[], Any]:
    tensors = [a[name] for name in ("xyz", "new_xyz", "new_coords", "point_indices")]
    settings = np.array(a["max_range"]), np.float32(a["radius"]), a["nsample"]
    return partial(_voxel_query, *tensors, *settings)


@njit
def _voxelize(points: Any, size: Any, low: Any, table: Any, most: int, limit: int) -> Any:
    """`table` holds each cell's voxel. It is kept between calls, so only what was set is reset."""
    voxels = np.zeros((limit, most, points.shape[1]), np.float32)
    coors, counts, used = np.empty((limit, 3), np.int32), np.zeros(limit, np.int32), 0
    for p in range(len(points)):
        x = int(np.floor((points[p, 0] - low[0]) / size[0]))
        y = int(np.floor((points[p, 1] - low[1]) / size[1]))
        z = int(np.floor((points[p, 2] - low[2]) / size[2]))
        if not (0 <= z < table.shape[0] and 0 <= y < table.shape[1] and 0 <= x < table.shape[2]):
            continue
        voxel = table[z, y, x]
        if voxel < 0:
            if used == limit:
                continue
            voxel = table[z, y, x] = used
            coors[voxel, 0], coors[voxel, 1], coors[voxel, 2] = z, y, x
            used += 1
        if counts[voxel] < most:
            for c in range(points.shape[1]):
                voxels[voxel, counts[voxel], c] = points[p, c]
            counts[voxel] += 1
    for voxel in range(used):
        table[coors[voxel, 0], coors[voxel, 1], coors[voxel, 2]] = -1
    return voxels[:used], coors[:used], counts[:used]


@njit(parallel=True)
def _scatter_max(feats: Any, coors: Any) -> Any:
    """For three coordinates below 2^20, of which the first is negative in a dropped row."""
    keys = (coors[:, 0].astype(np.int64) << 40) + (coors[:, 1].astype(np.int64) << 20) + coors[:, 2]
    order = np.argsort(keys)
    keys = keys[order]
    firsts = np.flatnonzero(np.diff(np.append(-1, np.maximum(keys, -1))))
    starts = np.append(firsts, len(keys))
    pooled = np.full((len(firsts), feats.shape[1]), -np.inf, np.float32)
    for voxel in prange(len(firsts)):
        for row in order[starts[voxel] : starts[voxel + 1]]:
            for c in range(feats.shape[1]):
                pooled[voxel, c] = max(pooled[voxel, c], feats[row, c])
    return pooled, coors[order[firsts]]


@njit(inline="always")
def _distance_sq(points: Any, p: int, centres: Any, c: int) -> float:
    x, y = points[p, 0] - centres[c, 0], points[p, 1] - centres[c, 1]
    z = points[p, 2] - centres[c, 2]
    return x * x + y * y + z * z


@njit(parallel=True)
def _ball_query(
    points: Any, starts: Any, centres: Any, scan_of: Any, radius: float, count: int
) -> Any:
    picks = np.zeros((len(centres), count), np.int32)
    for c in prange(len(centres)):
        found, first = 0, starts[scan_of[c]]
        for p in range(first, starts[scan_of[c] + 1]):
            if _distance_sq(points, p, centres, c) < radius * radius:
                picks[c, found] = p - first
                found += 1
                if found == count:
                    break
        picks[c, found:] = picks[c, 0]
        if found == 0:
            picks[c, 0] = -1
    return picks


@njit(parallel=True)
def _voxel_query(
    points: Any, centres: Any, cells: Any, table: Any, reach: Any, radius: float, count: int
) -> Any:
    picks, empty = np.zeros((len(centres), count), np.int32), np.empty(len(centres), np.bool_)
    for c in prange(len(centres)):
        found, (b, cz, cy, cx) = 0, cells[c]
        for z in range(max(cz - reach[0], 0), min(cz + reach[0] + 1, table.shape[1])):
            for y in range(max(cy - reach[1], 0), min(cy + reach[1] + 1, table.shape[2])):
                if found == count:
                    break
                for x in range(max(cx - reach[2], 0), min(cx + reach[2] + 1, table.shape[3])):
                    p = table[b, z, y, x]
                    if (
                        p >= 0
                        and found < count
                        and _distance_sq(points, p, centres, c) <= radius**2
                    ):
                        picks[c, found] = p
                        found += 1
        picks[c, found:] = picks[c, 0]
        empty[c] = found == 0
    return picks, empty

"""Putting points into the cells of a grid."""

from __future__ import annotations

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, interpreted


@interpreted
def dynamic_voxelization(
    points: Array,
    voxel_size: tuple[float, ...],
    origin: tuple[float, ...],
    grid_size: tuple[int, ...],
) -> Array:
    return _cells(points, voxel_size, origin, grid_size)


@interpreted
def voxelization(
    points: Array,
    voxel_size: tuple[float, ...],
    origin: tuple[float, ...],
    grid_size: tuple[int, ...],
    max_points: int,
    max_voxels: int,
    padded: int,
    row_per_point: int,
) -> tuple[Array, ...]:
    cells = _cells(points, voxel_size, origin, grid_size)
    inside = np.flatnonzero(cells[:, 0] >= 0)
    z, y, x = cells[inside].astype(np.int64).T
    keys = (z * grid_size[1] + y) * grid_size[0] + x
    # Sorted by key, each cell's points are a run, earliest first.
    members = inside[np.argsort(keys, kind="stable")]
    sizes = np.unique(keys, return_counts=True)[1]
    starts = np.cumsum(sizes) - sizes
    runs = np.argsort(members[starts])[:max_voxels]

    count = len(runs)
    rows = max_voxels if padded else count
    coors, num_points = np.full((rows, 3), -1, np.int32), np.zeros(rows, np.int32)
    coors[:count] = cells[members[starts[runs]]]
    num_points[:count] = np.minimum(sizes[runs], max_points)
    voxels = np.zeros((rows, max_points, points.shape[1]), points.dtype)
    voxel, slot = np.nonzero(np.arange(num_points.max(initial=0)) < num_points[:count, None])
    voxels[voxel, slot] = points[members[starts[runs[voxel]] + slot]]
    return voxels, coors, num_points, np.array([count], np.int32)


def _cells(
    points: Array,
    voxel_size: tuple[float, ...],
    origin: tuple[float, ...],
    grid_size: tuple[int, ...],
) -> Array:
    """Each point's z, y and x, or three of -1."""
    with np.errstate(over="ignore", invalid="ignore"):
        offsets = points[:, :3].astype(np.float32) - np.array(origin, np.float32)
        cells = np.floor(offsets / np.array(voxel_size, np.float32)).astype(np.float64)
    inside = ((cells >= 0) & (cells < grid_size)).all(axis=1, keepdims=True)
    return np.where(inside, cells[:, ::-1], -1).astype(np.int32)

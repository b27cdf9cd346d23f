"""The first points within a radius, among those in a window of voxels around each centre."""

from __future__ import annotations

from collections.abc import Sequence

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def voxel_query(
    max_range: int | Sequence[int],
    radius: float,
    nsample: int,
    xyz: Array,
    new_xyz: Array,
    new_coords: Array,
    point_indices: Array,
) -> tuple[Array, Array]:
    """For each centre, the first points within `radius` that the voxels around it hold.

    It walks the window around the centre's voxel by rising z, y and x, with x fastest, until it has
    `nsample` points whose squared distance is at most `radius` squared. Cells that are negative or
    off the grid are skipped, so a centre whose batch is not on the grid finds nothing. A point that
    is not finite is nobody's neighbour. There is no gradient.

    Only the cells that a walk reaches are looked at. One that holds N or more raises
    `RuntimeError`, except on `ascend` and `emulator`, which skip it.

    Args:
        max_range: How many voxels the window reaches to either side along z, y and x. One integer
            stands for all three.
        radius: 0 or more.
        nsample: The slots for each centre, at least 1.
        xyz: `[N, 3]`, floats: the points of all scans.
        new_xyz: `[M, 3]`, floats: the centres.
        new_coords: `[M, 4]`, int32 or int64: each centre's batch, z, y and x.
        point_indices: `[B, Z, Y, X]`, int32 or int64: each voxel's row of `xyz`, or a negative
            number.

    Returns:
        `(idx, empty)`. `idx` is `[M, nsample]`, int32: rows of `xyz`, padded with the first of
        them. `empty` is `[M]`, bool, and True where there is none; `idx` then holds zeros.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> xyz = np.array([[x, 0, 0] for x in (2, 1, 0)], np.float32)
        >>> grid = np.array([2, 1, 0, -1, -1]).reshape(1, 1, 1, 5)
        >>> centres = np.array([[0, 0, 0], [4, 0, 0]], np.float32)
        >>> coords = np.array([[0, 0, 0, 0], [0, 0, 0, 4]])
        >>> idx, empty = ms_ops.voxel_query((0, 0, 2), 1.0, 3, xyz, centres, coords, grid)
        >>> idx.tolist(), empty.tolist()
        ([[2, 1, 2], [0, 0, 0]], [False, True])
    """
    tensors = (xyz, new_xyz, new_coords, point_indices)
    return call("voxel_query", tensors, (max_range, radius, nsample))

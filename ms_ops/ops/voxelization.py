"""Putting points into the cells of a grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ms_ops._mindspore.graphs import CompileTime, compiling
from ms_ops.arguments import plain
from ms_ops.dispatch import call
from ms_ops.sizes import UNKNOWN
from ms_ops.tensors import Array

# The points that a graph expects where it cannot know their number. Only memory depends on it.
_LONG_SCAN = 2**18


def voxelization(
    points: Array,
    voxel_size: Sequence[float],
    coors_range: Sequence[float],
    max_points: int = 35,
    max_voxels: int = 20000,
    deterministic: bool = True,
) -> Array | tuple[Array, Array, Array]:
    """Groups points by the cell of a grid that they lie in or, with a limit of -1, names the cells.

    An axis has `round((max - min) / size)` cells, and a point's cell is `floor((p - min) / size)`.
    Both are computed in float32 whatever the points' type, with a true division. A point is dropped
    if that cell is off the grid, or if its x, y or z is not finite. N may be 0. Memory follows the
    points, not the grid. There is no gradient.

    Ascend 310P cannot sort, so on that chip `ascend` and `emulator` take only a limit of -1.

    Args:
        points: `[N, C]`, in float32, float16, bfloat16 or float64: x, y, z and any other columns.
        voxel_size: A cell's sides along x, y and z, positive.
        coors_range: The least x, y and z, and then the greatest. The grid must have from 1 to
            2^31 - 1 cells along each axis, and fewer than 2^63 in all.
        max_points: The most points that a voxel holds, at least 1; or -1.
        max_voxels: The most voxels; or -1. Past it, points still join the voxels that exist.
        deterministic: Ignored, since the result is always the same.

    Returns:
        `(voxels, coors, num_points)`, for M voxels in the order of their first points. `voxels` is
        `[M, max_points, C]` in the points' type: each one's earliest points, and then zeros.
        `coors` is `[M, 3]`, int32, as z, y, x. `num_points` is `[M]`, int32, at most `max_points`.
        For static shapes, use `voxelization_padded`.

        If either limit is -1, only `coors`: `[N, 3]`, each point's z, y, x, or -1, -1, -1.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> points = np.float32([[3.5, 0, 0], [0, 1.5, 0], [9, 0, 0], [3, 0.5, 0]])
        >>> grid = (1, 1, 1), (0, 0, 0, 4, 2, 1)
        >>> voxels, coors, num_points = ms_ops.voxelization(points, *grid, max_points=2)
        >>> voxels[..., 0].tolist(), coors.tolist(), num_points.tolist()
        ([[3.5, 3.0], [0.0, 0.0]], [[0, 0, 3], [0, 1, 0]], [2, 1])
        >>> ms_ops.voxelization(points, *grid, -1).tolist()
        [[0, 0, 3], [0, 1, 0], [-1, -1, -1], [0, 0, 3]]
    """

    # Defining a function here keeps amp from rewriting this one: see `_mindspore/precision.py`.
    def few_points() -> bool:
        if compiling():
            return _few_in_graph(points, max_voxels)
        return _few_eagerly(points, max_voxels)

    settings = (voxel_size, coors_range, max_points, max_voxels, deterministic, few_points())
    outputs = call("voxelization", (points,), settings)
    return outputs[:3] if isinstance(outputs, tuple) else outputs


def voxelization_padded(
    points: Array,
    voxel_size: Sequence[float],
    coors_range: Sequence[float],
    max_points: int,
    max_voxels: int,
) -> tuple[Array, Array, Array, Array]:
    """`voxelization` with static shapes.

    Ascend 310P cannot sort, so `ascend` and `emulator` refuse it on that chip.

    Args:
        points: `[N, C]`, floats: x, y, z and any other columns.
        voxel_size: A cell's sides along x, y and z.
        coors_range: The least x, y and z, and then the greatest.
        max_points: The most points that a voxel holds, at least 1.
        max_voxels: The rows of each result. It may be more than N.

    Returns:
        `(voxels, coors, num_points, count)`: `[max_voxels, max_points, C]` in the points' type, and
        `[max_voxels, 3]`, `[max_voxels]` and `[]` in int32. The first `count` rows are those of
        `voxelization`, and the others hold 0, -1 and 0. There is no gradient.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> points = np.float32([[3.5, 0, 0], [9, 0, 0], [3, 0.5, 0]])
        >>> found = ms_ops.voxelization_padded(points, (1, 1, 1), (0, 0, 0, 4, 2, 1), 5, 2)
        >>> [each.tolist() for each in found[1:]]
        [[[0, 0, 3], [-1, -1, -1]], [2, 0], 1]
    """
    settings = (voxel_size, coors_range, max_points, max_voxels)
    voxels, coors, num_points, count = call("voxelization_padded", (points,), settings)
    return voxels, coors, num_points, count.reshape(())


def _few(shape: Any, max_voxels: Any) -> bool:
    """Whether a row for each point takes less room than `max_voxels` rows.

    Bad arguments give False, and `call` then names them.
    """
    max_voxels = plain("voxelization", max_voxels, "max_voxels")
    if not shape or not isinstance(shape[0], int) or not isinstance(max_voxels, int):
        return False
    return (_LONG_SCAN if shape[0] == UNKNOWN else shape[0]) < max_voxels


def _few_eagerly(points: Any, max_voxels: Any) -> bool:
    return _few(getattr(points, "shape", None), max_voxels)


@CompileTime
def _few_in_graph(points: dict[str, Any], max_voxels: dict[str, Any]) -> bool:
    return _few(points["shape"], max_voxels["value"])

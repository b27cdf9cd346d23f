"""A fixed number of points from each box."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def roipoint_pool3d(
    points: Array,
    point_features: Array,
    boxes3d: Array,
    num_sampled_points: int = 512,
    *,
    z_origin: str = "bottom",
) -> tuple[Array, Array]:
    """The first points in each box with their features, and a flag for boxes without any.

    Points come in index order, repeated in a cycle if a box holds too few, and keep the scan's
    coordinates. What a box holds is as for `points_in_boxes_part`. There is no gradient.

    Args:
        points: `[B, N, 3]`, floats.
        point_features: `[B, N, C]`, floats.
        boxes3d: `[B, T, 7]`, floats, each `[x, y, z, dx, dy, dz, yaw]` with yaw in radians,
            counter-clockwise.
        num_sampled_points: S, at least 1.
        z_origin: Whether z is a box's `"bottom"` or its `"center"`.

    Returns:
        `(pooled, empty_flag)`. `pooled` is `[B, T, S, 3 + C]`, coordinates first, all in the type
        of the features. `empty_flag` is int32 `[B, T]`: 1 for a box without points, whose rows
        are 0.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> points = np.array([[[0, 0, 0], [9, 0, 0], [1, 0, 1]]], np.float32)
        >>> features = np.array([[[10], [20], [30]]], np.float32)
        >>> boxes = np.array([[[x, 0, 0, 4, 2, 1, 0] for x in (0, -9)]], np.float32)
        >>> pooled, empty_flag = ms_ops.roipoint_pool3d(points, features, boxes, 3)
        >>> pooled[0, :, :, 3].tolist(), empty_flag.tolist()
        ([[10.0, 30.0, 10.0], [0.0, 0.0, 0.0]], [[0, 1]])
    """
    return call(
        "roipoint_pool3d", (points, point_features, boxes3d), (num_sampled_points, z_origin)
    )

"""Which boxes hold which points."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def points_in_boxes_part(points: Array, boxes: Array, *, z_origin: str = "bottom") -> Array:
    """The first box that holds each point, or -1.

    A box's x and y faces are outside it, and its z faces inside. A point that is not finite is in
    no box. A box with a size that is not positive, or a value that is not finite, holds nothing.

    Args:
        points: `[B, N, 3]`, floats.
        boxes: `[B, T, 7]`, floats, each `[x, y, z, dx, dy, dz, yaw]` with yaw in radians,
            counter-clockwise.
        z_origin: Whether z is a box's `"bottom"` or its `"center"`.

    Returns:
        `[B, N]`, int32; all -1 if there are no boxes. There is no gradient.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> points = np.array([[[0, 0, 0], [2, 0, 1], [9, 0, 1]]], np.float32)
        >>> boxes = np.array([[[x, 0, 0, 4, 2, 1, 0] for x in (0, 1)]], np.float32)
        >>> ms_ops.points_in_boxes_part(points, boxes).tolist()
        [[0, 1, -1]]
    """
    return call("points_in_boxes_part", (points, boxes), (z_origin,))


def points_in_boxes_all(points: Array, boxes: Array, *, z_origin: str = "bottom") -> Array:
    """1 for each box that holds each point, else 0. Also named `points_in_boxes_cpu`.

    Faces, empty boxes and points that are not finite are as for `points_in_boxes_part`.

    Args:
        points: `[B, N, 3]`, floats.
        boxes: `[B, T, 7]`, floats, each `[x, y, z, dx, dy, dz, yaw]`.
        z_origin: Whether z is a box's `"bottom"` or its `"center"`.

    Returns:
        `[B, N, T]`, int32. There is no gradient.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> points = np.array([[[0, 0, 0], [2, 0, 1], [9, 0, 1]]], np.float32)
        >>> boxes = np.array([[[x, 0, 0, 4, 2, 1, 0] for x in (0, 1)]], np.float32)
        >>> ms_ops.points_in_boxes_all(points, boxes).tolist()
        [[[1, 1], [0, 1], [0, 0]]]
    """
    return call("points_in_boxes_all", (points, boxes), (z_origin,))


points_in_boxes_cpu = points_in_boxes_all

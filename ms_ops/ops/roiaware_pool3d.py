"""Pooling the points of each box into voxels."""

from __future__ import annotations

from collections.abc import Sequence

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def roiaware_pool3d(
    rois: Array,
    pts: Array,
    pts_feature: Array,
    out_size: int | Sequence[int],
    max_pts_per_voxel: int = 128,
    mode: str | int = "max",
    *,
    z_origin: str = "bottom",
    return_indices: bool = False,
) -> Array | tuple[Array, Array, Array]:
    """Cuts each box into equal voxels in its own frame, and pools the features of their points.

    What a box holds is as for `points_in_boxes_part`. A point on the border of two voxels belongs
    to the upper one. A voxel without points gives 0. The maximum skips NaN, and is 0 where nothing
    else is left; the average spreads NaN.

    The gradient goes to `pts_feature` alone, and for a maximum to the lowest index among equals.

    Args:
        rois: `[R, 7]`, floats, each `[x, y, z, dx, dy, dz, yaw]` with yaw in radians,
            counter-clockwise.
        pts: `[N, 3]`, floats.
        pts_feature: `[N, C]`, floats.
        out_size: The voxels `(X, Y, Z)` along a box's dx, dy and dz, or one number for all three.
        max_pts_per_voxel: A voxel pools its first `max_pts_per_voxel - 1` points, as in mmcv.
        mode: `"max"` or 0; `"avg"` or 1.
        z_origin: Whether z is a box's `"bottom"` or its `"center"`.
        return_indices: Also report which points were used. Otherwise those large buffers are never
            allocated, for the gradient either, except that on Ascend a maximum's holds `argmax`.

    Returns:
        `pooled`, `[R, X, Y, Z, C]` in the type of the features. With `return_indices`,
        `(pooled, argmax, pts_idx_of_voxels)`, the last two int32. `argmax` is shaped like `pooled`,
        and -1 where there is no maximum and in avg mode. `pts_idx_of_voxels` is
        `[R, X, Y, Z, max_pts_per_voxel]`: a count, that many point indices, then zeros.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> rois = np.array([[0, 0, 0, 6, 2, 2, 0]], np.float32)
        >>> pts = np.array([[-2, 0, 1], [2, 0, 1], [2.5, 0, 1], [9, 0, 1]], np.float32)
        >>> features = np.array([[1], [2], [4], [8]], np.float32)
        >>> ms_ops.roiaware_pool3d(rois, pts, features, (3, 1, 1)).ravel().tolist()
        [1.0, 0.0, 4.0]
        >>> ms_ops.roiaware_pool3d(rois, pts, features, (3, 1, 1), mode="avg").ravel().tolist()
        [1.0, 0.0, 3.0]
    """
    tensors = (rois, pts, pts_feature)
    settings = (out_size, max_pts_per_voxel, mode, z_origin)
    if not return_indices:
        return call("roiaware_pool3d", tensors, settings + (False,))
    argmax, pts_idx_of_voxels = call("roiaware_pool3d", tensors, settings + (return_indices,))
    return call("roiaware_pool3d", tensors, settings + (False,)), argmax, pts_idx_of_voxels

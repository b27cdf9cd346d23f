"""Furthest-point sampling."""

from __future__ import annotations

from collections.abc import Sequence

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def furthest_point_sample(points_xyz: Array, num_points: int) -> Array:
    """Picks points that spread over each cloud, each the furthest from those picked before it.

    The picks are exact. They start at the first finite point, a point that is not finite is never
    picked, and ties go to the lowest index. When the distinct points run out the first pick
    repeats; a cloud without a finite point gives zeros. Distances are computed in float32, or in
    float64 for float64. Picking from zero points is an error, but B and `num_points` may be 0.
    There is no gradient.

    Args:
        points_xyz: `[B, N, 3]`, in float32, float16, bfloat16 or float64.
        num_points: How many points to pick from each cloud. It may exceed N.

    Returns:
        int32 indices, `[B, num_points]`, in the order of picking.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> points = np.float32([[[0, 0, 0], [1, 0, 0], [9, 0, 0], [5, 0, 0]]])
        >>> ms_ops.furthest_point_sample(points, 5).tolist()
        [[0, 2, 3, 1, 0]]
    """
    return call("furthest_point_sample", (points_xyz,), (num_points,))


def stack_farthest_point_sample(
    xyz: Array, xyz_batch_cnt: Array, npoint: int | Sequence[int] | Array
) -> Array:
    """`furthest_point_sample` for a stacked batch, whose scans follow each other.

    Ties, running out and points that are not finite are as there; a scan without a finite point
    gives its first row. Counts that are negative or do not add up raise a `RuntimeError`, and so
    does picking from an empty scan. The `ascend` and `emulator` backends cannot raise: they clamp
    the counts, and give some row of `xyz` for such a scan. There is no gradient.

    Args:
        xyz: `[N, 3]`, in float32, float16, bfloat16 or float64.
        xyz_batch_cnt: The points of each scan, `[B]`, int32 or int64.
        npoint: How many points to pick from every scan, or one such number for each: a list, an
            array or a Tensor, of at most 256 on `ascend` and `emulator`. 0 picks nothing. It sizes
            the result, so in a graph it must be a constant.

    Returns:
        int32 indices that count from the start of `xyz`, `[sum(npoint)]`: scan after scan, each in
        the order of picking.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> points = np.float32([[7, 0, 0], [0, 0, 0], [1, 0, 0], [9, 0, 0]])
        >>> ms_ops.stack_farthest_point_sample(points, np.int32([1, 3]), [1, 2]).tolist()
        [0, 1, 3]
    """
    return call("stack_farthest_point_sample", (xyz, xyz_batch_cnt), (npoint,))


def furthest_point_sample_with_dist(points_dist: Array, num_points: int) -> Array:
    """`furthest_point_sample` from distances that the caller measured, between features for one.

    The next pick is the point whose least distance from the earlier picks is greatest, the lowest
    index on ties. A NaN on the diagonal marks a point that is not finite: it is never picked, and
    the first other point starts, or there are only zeros if there is none. Any other NaN is
    ignored. With zeros on the diagonal and nothing negative, the first pick repeats when the
    distinct points run out. Picking from zero points is an error. There is no gradient.

    Args:
        points_dist: `[B, N, N]`, in float32, float16, bfloat16 or float64. Row i holds the
            distances from point i, squared or not.
        num_points: How many points to pick from each cloud. It may exceed N.

    Returns:
        int32 indices, `[B, num_points]`, in the order of picking.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> distances = np.float32([[[0, 1, 9], [1, 0, 8], [9, 8, 0]]])
        >>> ms_ops.furthest_point_sample_with_dist(distances, 3).tolist()
        [[0, 2, 1]]
    """
    return call("furthest_point_sample_with_dist", (points_dist,), (num_points,))


def furthest_point_sample_with_features(
    points_xyz: Array, features: Array, num_points: int
) -> Array:
    """`furthest_point_sample` among rows, each a point's x, y, z and then its features.

    It serves `PointsSampler`'s "F-FPS", and is not public. A squared distance is summed in the
    order of a row, in float32, or in float64 if either input is. A row with any value that is not
    finite is never picked. Ties and running out are as in `furthest_point_sample`.

    Args:
        points_xyz: `[B, N, 3]`, in float32, float16, bfloat16 or float64.
        features: `[B, C, N]`, in any of those types. C may be 0.
        num_points: How many points to pick from each cloud. It may exceed N.

    Returns:
        int32 indices, `[B, num_points]`, in the order of picking.
    """
    return call("furthest_point_sample_with_features", (points_xyz, features), (num_points,))

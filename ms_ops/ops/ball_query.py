"""The first points within a radius of each centre."""

from __future__ import annotations

from typing import Any

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def ball_query(
    min_radius: float,
    max_radius: float,
    sample_num: int,
    xyz: Array,
    center_xyz: Array,
    xyz_batch_cnt: Array | None = None,
    center_xyz_batch_cnt: Array | None = None,
    *,
    return_counts: bool = False,
) -> Any:
    """Finds the first points within a radius of each centre, in index order.

    A point at squared distance d2 is a hit if `min_radius**2 <= d2 < max_radius**2`, or if d2 is 0.
    Spare slots repeat the first hit, and a centre without any gets zeros. A point that is not
    finite is never a hit, and such a centre has none. Distances and radii are computed in float32,
    or in float64 if either input is. Any axis may be empty. There is no gradient.

    With the two counts the batch is stacked: its scans follow each other, and may be empty. Indices
    then count from the start of the centre's scan, and an empty ball is `[-1, 0, 0, ...]`. Counts
    that are negative or do not add up raise a `RuntimeError`; the `ascend` and `emulator` backends
    cannot raise, and clamp them.

    Args:
        min_radius: At least 0, and below `max_radius`.
        max_radius: It may be infinite.
        sample_num: The number of slots for each centre.
        xyz: The points, `[B, N, 3]` or stacked `[N, 3]`, in float32, float16, bfloat16 or float64.
        center_xyz: The centres, `[B, M, 3]` or stacked `[M, 3]`, in any of those types.
        xyz_batch_cnt: For a stacked batch, the points of each scan: `[B]`, int32 or int64.
        center_xyz_batch_cnt: Likewise its centres.
        return_counts: Whether to also return how many slots hold distinct hits.

    Returns:
        int32 indices into `xyz`, `[B, M, sample_num]` or stacked `[M, sample_num]`.
        `return_counts` adds `[B, M]` or `[M]`, int32.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> points = np.float32([[[9, 0, 0], [0.5, 0, 0], [0, 0, 0], [1, 0, 0]]])
        >>> centers = np.float32([[[0, 0, 0], [5, 5, 5]]])
        >>> ms_ops.ball_query(0, 1, 3, points, centers).tolist()
        [[[1, 2, 1], [0, 0, 0]]]
        >>> counts = np.int32([1, 3]), np.int32([0, 2])
        >>> found = ms_ops.ball_query(0, 1, 3, points[0], centers[0], *counts, return_counts=True)
        >>> [each.tolist() for each in found]
        [[[0, 1, 0], [-1, 0, 0]], [2, 0]]
    """
    settings = (min_radius, max_radius, sample_num, return_counts)
    if xyz_batch_cnt is None and center_xyz_batch_cnt is None:
        return call("ball_query", (xyz, center_xyz), settings)
    tensors = (xyz, center_xyz, xyz_batch_cnt, center_xyz_batch_cnt)
    outputs = call("stack_ball_query", tensors, settings)
    return outputs if return_counts else outputs[0]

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
    xyz_batch_cnt: None = None,
    center_xyz_batch_cnt: None = None,
    *,
    return_counts: bool = False,
) -> Any:
    """Finds the first points within a radius of each centre, in index order.

    A point at squared distance d2 is a hit if `min_radius**2 <= d2 < max_radius**2`, or if d2 is 0.
    Spare slots repeat the first hit, and a centre without any gets zeros. A point that is not
    finite is never a hit, and such a centre has none. Distances and radii are computed in float32,
    or in float64 if either input is. Any axis may be empty. There is no gradient.

    Args:
        min_radius: At least 0, and below `max_radius`.
        max_radius: It may be infinite.
        sample_num: The number of slots for each centre.
        xyz: The points, `[B, N, 3]`, in float32, float16, bfloat16 or float64.
        center_xyz: The centres, `[B, M, 3]`, in any of those types.
        xyz_batch_cnt: Reserved for mmcv's stacked batches; it must be None.
        center_xyz_batch_cnt: Likewise.
        return_counts: Whether to also return how many slots hold distinct hits.

    Returns:
        int32 indices into `xyz`, `[B, M, sample_num]`. `return_counts` adds `[B, M]`, int32.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> points = np.float32([[[9, 0, 0], [0.5, 0, 0], [0, 0, 0], [1, 0, 0]]])
        >>> centers = np.float32([[[0, 0, 0], [5, 5, 5]]])
        >>> ms_ops.ball_query(0, 1, 3, points, centers).tolist()
        [[[1, 2, 1], [0, 0, 0]]]
    """
    if xyz_batch_cnt is not None or center_xyz_batch_cnt is not None:
        raise ValueError("ball_query: stacked batches are not supported; pass [B, N, 3]")
    return call(
        "ball_query", (xyz, center_xyz), (min_radius, max_radius, sample_num, return_counts)
    )

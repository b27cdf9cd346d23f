"""Greedy suppression by the distance between centres."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def circle_nms(dets: Array, thresh: float, post_max_size: int = 83) -> Array:
    """The indices of the rows that no better kept row lies near, by falling score.

    A row goes when its squared distance to a kept row is at most `thresh`. That distance is
    computed in float32, or in float64 if `dets` is, and `thresh` is not rounded. Equal scores rank
    by index, and NaN ranks last. A row whose x or y is not finite is near nothing and so is kept.
    There is no gradient.

    Args:
        dets: `[N, 3]`, floats, each `[x, y, score]`.
        thresh: The square of the radius, 0 or more.
        post_max_size: Stop after this many rows.

    Returns:
        `[K]`, int64; empty if there are no rows.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> dets = np.array([[0, 0, 0.5], [2, 0, 0.9], [5, 0, 0.7]], np.float32)
        >>> ms_ops.circle_nms(dets, 4.0).tolist()
        [1, 2]
    """
    return call("circle_nms", (dets,), (thresh, post_max_size))[0]

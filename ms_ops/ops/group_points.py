"""Gathering features by index."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def group_points(features: Array, indices: Array, *, channels_last: bool = False) -> Array:
    """Gathers the features of each group's points.

    An index of -1 is padding: it gives zeros and no gradient. Any other index outside `[0, N)`
    raises a `RuntimeError` that names it; the `ascend` and `emulator` backends cannot raise, and
    treat it as padding. Any axis may be empty. The gradient goes to `features`, summed in at least
    float32 over the places that picked a point.

    Args:
        features: `[B, C, N]`, in float32, float16, bfloat16 or float64.
        indices: `[B, M, K]`, int32 or int64: K points for each of M groups, as `ball_query` gives.
        channels_last: Whether `features` is `[B, N, C]` and the result `[B, M, K, C]`.

    Returns:
        `[B, C, M, K]`, in the type of `features`.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> features = np.float32([[[10, 20, 30]]])
        >>> ms_ops.group_points(features, np.int32([[[2, 0], [1, -1]]])).tolist()
        [[[[30.0, 10.0], [20.0, 0.0]]]]
    """
    return call("group_points", (features, indices), (channels_last,))


def grouping_operation(
    features: Array,
    indices: Array,
    features_batch_cnt: Array | None = None,
    indices_batch_cnt: Array | None = None,
    *,
    channels_last: bool = False,
) -> Array:
    """`group_points` under mmcv's name or, with the two counts, its form for a stacked batch.

    There the scans follow each other, and an index counts from the start of its group's scan. An
    index of -1 gives zeros and no gradient, and so does any index into an empty scan. Any other
    outside its scan raises a `RuntimeError`, as do counts that are negative or do not add up. The
    `ascend` and `emulator` backends cannot raise: they give zeros, and clamp the counts. Any axis
    may be empty. The gradient goes to `features`, summed in at least float32.

    Args:
        features: Stacked, `[N, C]`, in float32, float16, bfloat16 or float64.
        indices: Stacked, `[M, K]`, int32 or int64, as the stacked `ball_query` gives. Only the
            first slot of an empty ball is -1, so the caller zeroes those groups.
        features_batch_cnt: The points of each scan, `[B]`, int32 or int64.
        indices_batch_cnt: Likewise its groups.
        channels_last: As in `group_points`, for a dense batch only.

    Returns:
        Stacked, `[M, C, K]`, in the type of `features`.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> features, indices = np.float32([[10], [20], [30]]), np.int32([[0, -1], [1, 0]])
        >>> counts = np.int32([1, 2]), np.int32([1, 1])
        >>> ms_ops.grouping_operation(features, indices, *counts).tolist()
        [[[10.0, 0.0]], [[30.0, 20.0]]]
    """
    if features_batch_cnt is None and indices_batch_cnt is None:
        return group_points(features, indices, channels_last=channels_last)
    tensors = (features, indices, features_batch_cnt, indices_batch_cnt)
    return call("stack_group_points", tensors, (channels_last,))


def gather_points(features: Array, indices: Array) -> Array:
    """Gathers the features of chosen points: `group_points` with one point to a group.

    Padding, bad indices, empty axes and the gradient are as in `group_points`.

    Args:
        features: `[B, C, N]`, in float32, float16, bfloat16 or float64.
        indices: `[B, M]`, int32 or int64, as `furthest_point_sample` gives.

    Returns:
        `[B, C, M]`, in the type of `features`.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> ms_ops.gather_points(np.float32([[[10, 20, 30]]]), np.int32([[2, 0]])).tolist()
        [[[30.0, 10.0]]]
    """
    return call("gather_points", (features, indices), ())

"""A weighted sum of three gathered features."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def three_interpolate(features: Array, indices: Array, weight: Array) -> Array:
    """Gives each target point a weighted sum of the features of three source points.

    There is no padding index: one outside `[0, M)` raises a `RuntimeError` that names it. The
    `ascend` and `emulator` backends cannot raise, and leave that term out. Any axis may be empty,
    M only if there are no indices. Sums run in at least float32. Gradients go to `features` and,
    unlike in mmcv, to `weight`.

    Args:
        features: `[B, C, M]`, in float32, float16, bfloat16 or float64.
        indices: `[B, N, 3]`, int32 or int64, as `three_nn` gives.
        weight: `[B, N, 3]`, in any of the float types. They are not normalised.

    Returns:
        `[B, C, N]`, in the type of `features`.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> features = np.float32([[[10, 20, 30, 40]]])
        >>> indices, weight = np.int32([[[0, 1, 3]]]), np.float32([[[0.5, 0.25, 0.25]]])
        >>> ms_ops.three_interpolate(features, indices, weight).tolist()
        [[[20.0]]]
    """
    return call("three_interpolate", (features, indices, weight), ())


def stack_three_interpolate(features: Array, idx: Array, weight: Array) -> Array:
    """`three_interpolate` for a stacked batch. Its indices are global, so it needs no counts.

    Bad indices, empty axes and sums are as in `three_interpolate`. Gradients go to `features` and,
    unlike in OpenPCDet, to `weight`.

    Args:
        features: `[M, C]`, in float32, float16, bfloat16 or float64.
        idx: Rows of `features`, `[N, 3]`, int32 or int64, as `stack_three_nn` gives.
        weight: `[N, 3]`, in any of the float types. They are not normalised.

    Returns:
        `[N, C]`, in the type of `features`.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> features = np.float32([[10], [20], [30], [40]])
        >>> idx, weight = np.int32([[0, 1, 3]]), np.float32([[0.5, 0.25, 0.25]])
        >>> ms_ops.stack_three_interpolate(features, idx, weight).tolist()
        [[20.0]]
    """
    return call("stack_three_interpolate", (features, idx, weight), ())

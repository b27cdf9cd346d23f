"""Nearest neighbours."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def knn(k: int, xyz: Array, center_xyz: Array | None = None, transposed: bool = False) -> Array:
    """Finds the `k` points nearest to each centre, nearest first.

    The search is exact, and ties go to the lowest index. A point that is not finite is nobody's
    neighbour, and such a centre has none. Spare slots come last and hold 0. Distances are computed
    in float32, or in float64 if either input is. Searching zero points is an error, but B and M may
    be 0. There is no gradient.

    Args:
        k: The number of neighbours, at least 1. It may exceed N.
        xyz: The points, `[B, N, 3]`, in float32, float16, bfloat16 or float64.
        center_xyz: The centres, `[B, M, 3]`, in any of those types. None means the points, each of
            which then finds itself too.
        transposed: Whether the inputs are `[B, 3, N]` and `[B, 3, M]`.

    Returns:
        int32 indices into `xyz`, `[B, k, M]`. Transpose the last two axes for `group_points`.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> points = np.float32([[[9, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 0, 0]]])
        >>> ms_ops.knn(3, points, np.float32([[[0, 0, 0]]])).tolist()
        [[[3], [1], [2]]]
    """
    return call("knn", (xyz, xyz if center_xyz is None else center_xyz), (k, transposed))


def three_nn(target: Array, source: Array) -> tuple[Array, Array]:
    """Finds the three source points nearest to each target, nearest first.

    The search is exact, and ties go to the lowest index. A point that is not finite is nobody's
    neighbour, and such a target has none. A missing neighbour has index 0 and an infinite distance,
    so inverse-distance weighting gives it no weight. A distance whose square overflows is infinite
    too. Searching zero points is an error, but B and N may be 0. There is no gradient.

    Args:
        target: `[B, N, 3]`, in float32, float16, bfloat16 or float64.
        source: `[B, M, 3]`, in any of those types.

    Returns:
        `(distance, indices)`, both `[B, N, 3]`. The distances are not squared, and are float32, or
        float64 if either input is. The indices into `source` are int32.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> source = np.float32([[[3, 4, 0], [0, 0, 2]]])
        >>> distance, indices = ms_ops.three_nn(np.float32([[[0, 0, 0]]]), source)
        >>> distance.tolist(), indices.tolist()
        ([[[2.0, 5.0, inf]]], [[[1, 0, 0]]])
    """
    return call("three_nn", (target, source), ())

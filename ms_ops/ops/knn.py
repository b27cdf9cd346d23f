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


def stack_three_nn(
    unknown: Array, unknown_batch_cnt: Array, known: Array, known_batch_cnt: Array
) -> tuple[Array, Array]:
    """`three_nn` for a stacked batch, whose scans follow each other and differ in length.

    Each point is searched for in its own scan. Ties and points that are not finite are as in
    `three_nn`. A missing neighbour is the scan's first row, infinitely far. Counts that are
    negative or do not add up raise a `RuntimeError`, and so does a search in an empty scan. The
    `ascend` and `emulator` backends cannot raise: they clamp the counts, and find no neighbour in
    such a scan. There is no gradient.

    Args:
        unknown: The points to search for, `[N, 3]`, in float32, float16, bfloat16 or float64.
        unknown_batch_cnt: How many of them each scan has: `[B]`, int32 or int64.
        known: The points to search among, `[M, 3]`, in any of the float types.
        known_batch_cnt: Likewise for those.

    Returns:
        `(distance, indices)`, both `[N, 3]`. The distances are not squared, and are float32, or
        float64 if either input is. The indices are int32, and count from the start of `known`.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> known, unknown = np.float32([[0, 0, 0], [3, 4, 0], [0, 0, 2]]), np.float32([[0, 0, 0]])
        >>> found = ms_ops.stack_three_nn(unknown, np.int32([0, 1]), known, np.int32([1, 2]))
        >>> [each.tolist() for each in found]
        [[[2.0, 5.0, inf]], [[2, 1, 1]]]
    """
    return call("stack_three_nn", (unknown, unknown_batch_cnt, known, known_batch_cnt), ())

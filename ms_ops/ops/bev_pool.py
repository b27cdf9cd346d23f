"""Summing camera features into the cells of a bird's-eye grid."""

from __future__ import annotations

from collections.abc import Sequence

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def bev_pool(feats: Array, coords: Array, B: int, D: int, H: int, W: int) -> Array:
    """Sums each row of `feats` into the cell that its coordinates name. Other cells are 0.

    A row off the grid adds nothing and gets no gradient, so padded pillars can be scattered as they
    are. Sums run in at least float32. Any size may be 0. The gradient goes to `feats`.

    Args:
        feats: `[N, C]`, in float32, float16, bfloat16 or float64.
        coords: `[N, 4]`, int32 or int64. The columns are **h, w, d and batch**, and the rows may
            come in any order.
        B, D, H, W: The batch size, and the grid's sides. Their product is at most 2^31 - 1.

    Returns:
        `[B, C, D, H, W]`, in the type of `feats`.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> feats = np.float32([[1], [2], [4], [8]])
        >>> coords = np.int32([[0, 2, 0, 0], [1, 0, 0, 0], [0, 2, 0, 0], [-1, 0, 0, 0]])
        >>> ms_ops.bev_pool(feats, coords, 1, 1, 2, 3)[0, 0, 0].tolist()
        [[0.0, 0.0, 5.0], [2.0, 0.0, 0.0]]
    """
    return call("bev_pool", (feats, coords), (B, D, H, W))


def bev_pool_v2(
    depth: Array,
    feat: Array,
    ranks_depth: Array,
    ranks_feat: Array,
    ranks_bev: Array,
    bev_feat_shape: Sequence[int],
    interval_starts: Array,
    interval_lengths: Array,
) -> Array:
    """Sums pixels' features, weighted by depth, into cells, without storing their products.

    Each of P points has three ranks: flat indices of a depth, a pixel and a cell. An interval is a
    run of points. It adds `depth[ranks_depth] * feat[ranks_feat]` of each to the cell of its first
    point, and other cells are 0. Intervals may come in any order, share a cell, overlap, leave gaps
    or be empty. Sums run in at least float32. Gradients go to `depth` and `feat`, and add up where
    ranks repeat.

    A rank or an interval out of range raises a `RuntimeError` that names it, even a rank that is in
    no interval. `ascend` and `emulator` leave it out instead.

    Args:
        depth: `[B, N, D, H, W]`, in float32, float16, bfloat16 or float64: the weights of D depths
            at each pixel of N cameras. It may hold 2^31 - 1 values.
        feat: `[B, N, H, W, C]`, in any of those types.
        ranks_depth: `[P]`, int32 or int64 like all that follow: indices into `B * N * D * H * W`.
        ranks_feat: `[P]`: indices into `B * N * H * W`.
        ranks_bev: `[P]`: indices into `B * Z * Y * X`, which is at most 2^31 - 1.
        bev_feat_shape: `(B, Z, Y, X, C)`, with the B and C of `feat`.
        interval_starts: `[I]`: each interval's first point.
        interval_lengths: `[I]`: how many points it has.

    Returns:
        **`[B, C, Z, Y, X]`**, in the type of `feat`.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> depth = np.float32([0.25, 0.5, 0.75, 0.5]).reshape(1, 1, 2, 1, 2)  # Near, then far.
        >>> feat = np.float32([4, 10]).reshape(1, 1, 1, 2, 1)
        >>> ranks = np.int32([0, 1, 2]), np.int32([0, 1, 0]), np.int32([0, 0, 2])
        >>> intervals = np.int32([0, 2]), np.int32([2, 1])
        >>> ms_ops.bev_pool_v2(depth, feat, *ranks, (1, 1, 1, 3, 1), *intervals).ravel().tolist()
        [6.0, 0.0, 3.0]
    """
    return call(
        "bev_pool_v2",
        (depth, feat, ranks_depth, ranks_feat, ranks_bev, interval_starts, interval_lengths),
        (bev_feat_shape,),
    )

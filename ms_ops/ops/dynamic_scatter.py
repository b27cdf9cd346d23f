"""Reducing the rows that share a voxel."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def dynamic_scatter(
    feats: Array, coors: Array, reduce_type: str = "max", *, return_inverse: bool = False
) -> tuple[Array, ...]:
    """Reduces the rows of `feats` that have the same coordinates to one row for each voxel.

    A row with a negative coordinate is dropped, and gets no gradient. "max" skips NaN, and its
    gradient goes to the lowest row among ties; a voxel's channel that holds only NaN gives -inf and
    no gradient. Sums run in at least float32. N and C may be 0. The gradient goes to `feats`.

    Ascend 310P cannot sort, so `ascend` and `emulator` refuse it on that chip.

    Args:
        feats: `[N, C]`, in float32, float16, bfloat16 or float64.
        coors: `[N, D]`, int32 or int64, with D from 1 to 4: for example batch, z, y, x. Rows may
            come in any order, and a coordinate may be as large as its type allows.
        reduce_type: "max", "sum" or "mean".
        return_inverse: Whether to also return each row's voxel.

    Returns:
        `(voxel_feats, voxel_coors)`: `[M, C]` and `[M, D]` in the types of `feats` and `coors`, for
        the M voxels that hold a row, in ascending lexicographic order of their coordinates.
        `return_inverse` adds `[N]`, int32: each row's place among the M, or -1 if it was dropped.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> feats = np.float32([[1], [2], [4], [8]])
        >>> coors = np.int32([[1, 0], [0, 7], [-1, 3], [1, 0]])
        >>> found = ms_ops.dynamic_scatter(feats, coors, "mean", return_inverse=True)
        >>> [each.tolist() for each in found]
        [[[2.0], [4.5]], [[0, 7], [1, 0]], [1, 0, -1, 1]]
    """
    outputs = call("dynamic_scatter", (feats, coors), (reduce_type, return_inverse))
    return outputs[:3] if return_inverse else outputs[:2]

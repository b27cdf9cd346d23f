"""The two stages of suppression, for boxes that are already sorted."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def nms3d_mask(boxes: Array, iou_threshold: float) -> Array:
    """The first stage of suppression: which box suppresses which later one.

    The mask takes N x N memory. Where only the kept boxes matter, use `nms3d`.

    Args:
        boxes: `[N, 7]`, floats, as for `nms3d`, already sorted by falling score.
        iou_threshold: From 0 to 1.

    Returns:
        int16 `[N, N rounded up to 16]`: 0 at `[i, j]` where `i < j` and the bird's-eye IoU of the
        two is above the threshold; 1 elsewhere, padding included. There is no gradient.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> boxes = np.array([[x, 0, 0, 4, 2, 1, 0] for x in (0, 1, 9)], np.float32)
        >>> ms_ops.nms3d_mask(boxes, 0.5)[:, :3].tolist()
        [[1, 0, 1], [1, 1, 1], [1, 1, 1]]
    """
    return call("nms3d_mask", (boxes,), (iou_threshold,))


def gather_nms3d_mask(mask: Array) -> tuple[Array, Array]:
    """The second stage of suppression: keeps each box that no kept box before it suppresses.

    Args:
        mask: int16 `[N, N rounded up to 16]`, as from `nms3d_mask`. Only entries `[i, j]` with
            `i < j < N` count, and any value but 0 leaves box j alone.

    Returns:
        `(keep, count)`, int32: `[N]`, rising and padded with -1, and `[1]`.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> mask = np.ones((3, 16), np.int16)
        >>> mask[0, 1] = mask[1, 2] = 0
        >>> keep, count = ms_ops.gather_nms3d_mask(mask)
        >>> keep.tolist(), count.tolist()
        ([0, 2, -1], [2])
    """
    return call("gather_nms3d_mask", (mask,), ())

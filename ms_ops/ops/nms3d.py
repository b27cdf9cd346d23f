"""Greedy suppression of overlapping boxes."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def nms3d(
    boxes: Array,
    scores: Array,
    iou_threshold: float,
    *,
    labels: Array | None = None,
    max_output: int | None = None,
) -> Array:
    """Greedy suppression: the indices of the boxes that survive, by falling score.

    A box goes when its exact bird's-eye IoU with a kept box is above the threshold. Equal scores
    rank by index, and NaN ranks last. An empty box (dx or dy not positive; x, y, dx, dy or yaw not
    finite) overlaps nothing and so is kept. There is no gradient.

    Args:
        boxes: `[N, 7]`, floats, each `[x, y, z, dx, dy, dz, yaw]` with yaw in radians,
            counter-clockwise. z and dz are not read.
        scores: `[N]`, floats.
        iou_threshold: From 0, where any shared area suppresses, to 1, where nothing does.
        labels: `[N]`, int32 or int64. A box then suppresses only boxes with its own label.
        max_output: Stop after this many boxes.

    Returns:
        `[K]`, int64; empty if there are no boxes. For a static shape, use `nms3d_padded`.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> boxes = np.array([[x, 0, 0, 4, 2, 1, 0] for x in (0, 1, 9)], np.float32)
        >>> ms_ops.nms3d(boxes, np.array([0.5, 0.9, 0.7]), 0.5).tolist()
        [1, 2]
    """
    return call("nms3d", (boxes, scores, labels), (iou_threshold, max_output))[0]


def nms3d_padded(
    boxes: Array,
    scores: Array,
    iou_threshold: float,
    max_output: int,
    *,
    labels: Array | None = None,
) -> tuple[Array, Array]:
    """`nms3d` with static shapes and an optional batch axis.

    Args:
        boxes: `[N, 7]` or `[B, N, 7]`, floats, as for `nms3d`.
        scores: `[N]` or `[B, N]`, floats.
        iou_threshold: From 0 to 1. A box goes when its IoU with a kept box is above it.
        max_output: The length of `keep`. It may be more than N.
        labels: Shaped like `scores`, int32 or int64. Suppression then stays within a label.

    Returns:
        `(keep, count)`, int32. `keep` is `[max_output]` or `[B, max_output]`, by falling score and
        padded with -1; `count` is `[]` or `[B]`. There is no gradient.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> boxes = np.array([[x, 0, 0, 4, 2, 1, 0] for x in (0, 1, 9)], np.float32)
        >>> keep, count = ms_ops.nms3d_padded(boxes, np.array([0.5, 0.9, 0.7]), 0.5, 4)
        >>> keep.tolist(), int(count)
        ([1, 2, -1, -1], 2)
    """
    keep, count = call("nms3d_padded", (boxes, scores, labels), (iou_threshold, max_output))
    return keep, count.reshape(()) if keep.ndim == 1 else count


def nms3d_normal(boxes: Array, scores: Array, iou_threshold: float) -> Array:
    """`nms3d` as if every yaw were 0.

    Args:
        boxes: `[N, 7]`, floats. Only x, y, dx and dy are read.
        scores: `[N]`, floats. Equal scores rank by index, and NaN ranks last.
        iou_threshold: From 0 to 1. A box goes when its IoU with a kept box is above it.

    Returns:
        `[K]`, int64, by falling score. There is no gradient.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> cross = np.array([[0, 0, 0, 4, 1, 1, yaw] for yaw in (0, np.pi / 2)])
        >>> ms_ops.nms3d_normal(cross, np.array([0.9, 0.8]), 0.5).tolist()
        [0]
    """
    return call("nms3d_normal", (boxes, scores, None), (iou_threshold, None))[0]


def nms_rotated(
    dets: Array,
    scores: Array,
    iou_threshold: float,
    labels: Array | None = None,
    clockwise: bool = True,
) -> tuple[Array, Array]:
    """`nms3d` for boxes of five columns, which also gives the kept boxes with their scores.

    Args:
        dets: `[N, 5]`, floats, each `[x, y, w, h, angle]` as for `box_iou_rotated`. An empty box
            (w or h not positive, or a value not finite) overlaps nothing and so is kept.
        scores: `[N]`, floats. Equal scores rank by index, and NaN ranks last.
        iou_threshold: From 0 to 1. A box goes when its IoU with a kept box is above it.
        labels: `[N]`, int32, int64 or floats. A box then suppresses only boxes with its own label.
            Every NaN is the same label.
        clockwise: As for `box_iou_rotated`. The angles are returned as they were given.

    Returns:
        `(kept, keep)`, by falling score, and empty if there are no boxes. `keep` is `[K]`, int64.
        `kept` is `[K, 6]` in the type of `dets`: `dets[keep]`, and then `scores[keep]`. Its
        gradient goes to those rows of `dets` and `scores`, and the other rows get zeros.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> dets = np.array([[x, 0, 4, 2, 0] for x in (0, 1, 9)], np.float32)
        >>> kept, keep = ms_ops.nms_rotated(dets, np.array([0.25, 0.75, 0.5]), 0.5)
        >>> keep.tolist(), kept[0].tolist()
        ([1, 2], [1.0, 0.0, 4.0, 2.0, 0.0, 0.75])
    """
    kept, keep, _ = call("nms_rotated", (dets, scores, labels), (iou_threshold, clockwise))
    return kept, keep

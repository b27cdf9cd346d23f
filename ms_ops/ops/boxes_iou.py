"""Overlap and IoU of rotated boxes."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def boxes_overlap_bev(boxes_a: Array, boxes_b: Array, *, aligned: bool = False) -> Array:
    """The area that each pair of boxes shares, seen from above.

    Boxes, empty boxes and limits are as for `boxes_iou_bev`. The error is within 1e-5 of the larger
    box's area.

    Args:
        boxes_a: `[M, 7]`, floats.
        boxes_b: `[N, 7]`, floats.
        aligned: Pair the boxes row by row. N must then be M.

    Returns:
        `[M, N]`, or `[M]` if aligned; float64 if an input is, else float32. There is no gradient.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> boxes = np.array([[x, 0, 0, 4, 2, 1, 0] for x in (0, 1, 9)], np.float32)
        >>> ms_ops.boxes_overlap_bev(boxes[:1], boxes).tolist()
        [[8.0, 6.0, 0.0]]
    """
    return call("boxes_overlap_bev", (boxes_a, boxes_b), (aligned,))


def boxes_iou_bev(boxes_a: Array, boxes_b: Array, *, aligned: bool = False) -> Array:
    """The intersection over union of each pair of boxes, seen from above.

    It is within 1e-5 of exact clipping and never outside [0, 1]. On Ascend, which has no float64,
    the 1e-5 holds for sides of up to 100 to 1; for float64 boxes, for sizes from 1e-100 to 1e100.
    An empty box (dx or dy not positive; x, y, dx, dy or yaw not finite) gives 0.

    Args:
        boxes_a: `[M, 7]`, floats, each `[x, y, z, dx, dy, dz, yaw]` with yaw in radians,
            counter-clockwise. z and dz are not read.
        boxes_b: `[N, 7]`, likewise.
        aligned: Pair the boxes row by row. N must then be M.

    Returns:
        `[M, N]`, or `[M]` if aligned; float64 if an input is, else float32. There is no gradient.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> boxes = np.array([[x, 0, 0, 3, 2, 1, 0] for x in (0, 1, 9)], np.float32)
        >>> ms_ops.boxes_iou_bev(boxes[:1], boxes).tolist()
        [[1.0, 0.5, 0.0]]
    """
    return call("boxes_iou_bev", (boxes_a, boxes_b), (aligned,))


def boxes_iou3d(
    boxes_a: Array, boxes_b: Array, *, aligned: bool = False, z_origin: str = "center"
) -> Array:
    """The intersection over union of each pair of boxes, by volume.

    As `boxes_iou_bev`, but a box is also empty if dz is not positive, or z or dz is not finite.

    Args:
        boxes_a: `[M, 7]`, floats, each `[x, y, z, dx, dy, dz, yaw]`.
        boxes_b: `[N, 7]`, likewise.
        aligned: Pair the boxes row by row. N must then be M.
        z_origin: Whether z is a box's `"center"` or its `"bottom"`.

    Returns:
        `[M, N]`, or `[M]` if aligned; float64 if an input is, else float32. There is no gradient.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> boxes = np.array([[0, 0, z, 4, 2, 3, 0] for z in (0, 1, 9)], np.float32)
        >>> ms_ops.boxes_iou3d(boxes[:1], boxes).tolist()
        [[1.0, 0.5, 0.0]]
    """
    return call("boxes_iou3d", (boxes_a, boxes_b), (aligned, z_origin))


def box_iou_rotated(
    bboxes1: Array, bboxes2: Array, mode: str = "iou", aligned: bool = False, clockwise: bool = True
) -> Array:
    """`boxes_iou_bev` for boxes of five columns, or the share of the first box that is covered.

    Accuracy and empty boxes are as for `boxes_iou_bev`. On Ascend, the 1e-5 of `"iof"` also needs
    the second box to be at most 100 times as long as the first is wide.

    Args:
        bboxes1: `[M, 5]`, floats, each `[x, y, w, h, angle]`: the centre, the sides, and radians.
        bboxes2: `[N, 5]`, likewise.
        mode: `"iou"` divides the shared area by the union, and `"iof"` by the first box's area.
        aligned: Pair the boxes row by row, in linear time. N must then be M.
        clockwise: Whether the angle turns from +x towards +y. That is clockwise in an image, whose
            y points down, and is the yaw of seven-column boxes. False negates the angles.

    Returns:
        `[M, N]`, or `[M]` if aligned; float64 if an input is, else float32. There is no gradient.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> boxes = np.array([[0, 0, 2, 2, 0], [0, 0, 4, 2, 0]], np.float32)
        >>> ms_ops.box_iou_rotated(boxes, boxes).tolist()
        [[1.0, 0.5], [0.5, 1.0]]
        >>> ms_ops.box_iou_rotated(boxes, boxes, "iof").tolist()
        [[1.0, 1.0], [0.5, 1.0]]
    """
    return call("box_iou_rotated", (bboxes1, bboxes2), (mode, aligned, clockwise))

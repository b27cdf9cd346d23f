"""IoU of rotated boxes, as a loss needs it: pair by pair, and with gradients."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def diff_iou_rotated_2d(box1: Array, box2: Array) -> Array:
    """The intersection over union of each pair of rectangles, with gradients to both.

    The values, their accuracy and empty boxes are those of `boxes_iou_bev`. A pair that is apart,
    only touches or has an empty box gives 0 and a gradient of zeros, so this loss alone cannot
    bring it together.

    Where two sides coincide the IoU has a kink, and the gradient is finite. For equal angles and an
    exact tie it is the mean of the slopes on either side, so identical boxes get zeros. Where sides
    coincide only to within rounding, backends may take the slope of different sides of the kink.

    Args:
        box1: `[B, N, 5]`, floats, each `[x, y, w, h, angle]`: the centre, the sides, and radians
            from +x towards +y.
        box2: `[B, N, 5]`, likewise.

    Returns:
        `[B, N]`; float64 if an input is, else float32.

    Example:
        >>> import mindspore as ms
        >>> import ms_ops
        >>> box, target = ms.Tensor([[[1.0, 0, 3, 2, 0]]]), ms.Tensor([[[0.0, 0, 3, 2, 0]]])
        >>> iou, gradient = ms.value_and_grad(ms_ops.diff_iou_rotated_2d)(box, target)
        >>> iou.tolist(), gradient[0, 0, 0].item()
        ([[0.5]], -0.375)
    """
    return call("diff_iou_rotated_2d", (box1, box2), ())


def diff_iou_rotated_3d(box3d1: Array, box3d2: Array) -> Array:
    """The intersection over union of each pair of boxes by volume, with gradients to both.

    The values are those of `boxes_iou3d`, and the gradients behave as `diff_iou_rotated_2d`'s. Tops
    or bottoms at exactly one height take the mean of the slopes on either side, at any yaws.

    Args:
        box3d1: `[B, N, 7]`, floats, each `[x, y, z, dx, dy, dz, yaw]` with z at the **centre**, and
            yaw in radians, counter-clockwise.
        box3d2: `[B, N, 7]`, likewise.

    Returns:
        `[B, N]`; float64 if an input is, else float32.

    Example:
        >>> import mindspore as ms
        >>> import ms_ops
        >>> box = ms.Tensor([[[0.0, 0, 1, 4, 2, 3, 0]]])
        >>> target = ms.Tensor([[[0.0, 0, 0, 4, 2, 3, 0]]])
        >>> iou, gradient = ms.value_and_grad(ms_ops.diff_iou_rotated_3d)(box, target)
        >>> iou.tolist(), gradient[0, 0, :3].tolist()
        ([[0.5]], [0.0, 0.0, -0.375])
    """
    return call("diff_iou_rotated_3d", (box3d1, box3d2), ())

"""Greedy suppression of overlapping boxes."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array, head, placeholder


def nms3d(
    boxes: Array,
    scores: Array,
    iou_threshold: float,
    *,
    labels: Array | None = None,
    max_output: int | None = None,
) -> Array:
    """The indices of the boxes that survive, by falling score."""
    keep, count = _suppress("nms3d", boxes, scores, labels, iou_threshold, max_output)
    return head(keep, count)


def nms3d_padded(
    boxes: Array,
    scores: Array,
    iou_threshold: float,
    max_output: int,
    *,
    labels: Array | None = None,
) -> tuple[Array, Array]:
    """`nms3d` with static shapes and an optional batch axis."""
    keep, count = _suppress("nms3d_padded", boxes, scores, labels, iou_threshold, max_output)
    return keep, count.reshape(()) if keep.ndim == 1 else count


def nms3d_normal(boxes: Array, scores: Array, iou_threshold: float) -> Array:
    """`nms3d` with yaw ignored."""
    keep, count = _suppress("nms3d_normal", boxes, scores, None, iou_threshold, None)
    return head(keep, count)


def _suppress(
    name: str,
    boxes: Array,
    scores: Array,
    labels: Array | None,
    iou_threshold: float,
    max_output: int | None,
) -> tuple[Array, Array]:
    if labels is None:
        return call(name, (boxes, scores, placeholder(boxes)), (iou_threshold, max_output, False))
    return call(name, (boxes, scores, labels), (iou_threshold, max_output, True))

"""Overlap and IoU of rotated boxes."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def boxes_overlap_bev(boxes_a: Array, boxes_b: Array, *, aligned: bool = False) -> Array:
    """The area that each pair of boxes shares, seen from above."""
    return call("boxes_overlap_bev", (boxes_a, boxes_b), (aligned,))


def boxes_iou_bev(boxes_a: Array, boxes_b: Array, *, aligned: bool = False) -> Array:
    """The IoU of each pair of boxes, seen from above."""
    return call("boxes_iou_bev", (boxes_a, boxes_b), (aligned,))


def boxes_iou3d(
    boxes_a: Array, boxes_b: Array, *, aligned: bool = False, z_origin: str = "center"
) -> Array:
    """The IoU of each pair of boxes, by volume."""
    return call("boxes_iou3d", (boxes_a, boxes_b), (aligned, z_origin))

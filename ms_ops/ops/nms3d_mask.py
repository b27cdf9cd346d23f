"""The two stages of suppression, for boxes that are already sorted."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def nms3d_mask(boxes: Array, iou_threshold: float) -> Array:
    """0 where the box of a row suppresses a later box, else 1."""
    return call("nms3d_mask", (boxes,), (iou_threshold,))


def gather_nms3d_mask(mask: Array) -> tuple[Array, Array]:
    """Walks a mask greedily, and returns the kept indices and their count."""
    return call("gather_nms3d_mask", (mask,), ())

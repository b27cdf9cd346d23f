"""The two stages of suppression, for boxes that are already sorted."""

from __future__ import annotations

import numpy as np
from mindspore.ops import kernel

from ms_ops.backends.hybrid._dsl import Array, Run, allocate, output_tensor
from ms_ops.backends.hybrid._overlap import iou_bev


@kernel
def mark_overlaps(boxes: Array, iou_threshold: Array) -> Array:
    total = len(boxes)
    columns = (total + 15) // 16 * 16
    mask = output_tensor((total, columns), "int16")
    for box in range(total):
        for column in range(columns):
            mask[box, column] = 1
        for later in range(box + 1, total):
            iou = iou_bev(boxes[box], boxes[later])
            if iou > iou_threshold[0]:
                mask[box, later] = 0
    return mask


@kernel
def walk_mask(mask: Array) -> tuple[Array, Array]:
    total = len(mask)
    keep = output_tensor((total,), "int32")
    count = output_tensor((1,), "int32")
    dropped = allocate((total,), "int32")
    for box in range(total):
        keep[box] = -1
        if dropped[box] == 0:
            keep[count[0]] = box
            count[0] += 1
            for later in range(box + 1, total):
                if mask[box, later] == 0:
                    dropped[later] = 1
    return keep, count


def nms3d_mask(run: Run, boxes: Array, iou_threshold: float) -> Array:
    return run(mark_overlaps, boxes.astype(np.float64), np.array([iou_threshold]))


def gather_nms3d_mask(run: Run, mask: Array) -> tuple[Array, Array]:
    return run(walk_mask, mask)

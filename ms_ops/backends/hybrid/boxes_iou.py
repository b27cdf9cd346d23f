"""Overlap and IoU of rotated boxes."""

from __future__ import annotations

from math import isfinite

import numpy as np
from mindspore.ops import kernel

from ms_ops.backends.hybrid._dsl import Array, Run, output_tensor
from ms_ops.backends.hybrid._overlap import (
    DX,
    DY,
    DZ,
    Z,
    from_five_columns,
    iou_bev,
    is_length,
    over_union,
    overlap_bev,
)

OVERLAP_BEV, IOU_BEV, IOU_3D = range(3)


@kernel
def measure_pairs(
    boxes_a: Array, boxes_b: Array, measure: int, aligned: int, z_center: int
) -> Array:
    rows = len(boxes_a)
    columns = 1 if aligned else len(boxes_b)
    overlap = output_tensor((rows, columns), "float64")
    for m in range(rows):
        for column in range(columns):
            n = m if aligned == 1 else column
            if measure == OVERLAP_BEV:
                overlap[m, column] = overlap_bev(boxes_a[m], boxes_b[n])
            elif measure == IOU_BEV:
                overlap[m, column] = iou_bev(boxes_a[m], boxes_b[n])
            else:
                overlap[m, column] = _iou_3d(boxes_a[m], boxes_b[n], z_center)
    return overlap


def _iou_3d(a: Array, b: Array, z_center: int) -> float:
    iou = 0.0
    rise = b[Z] - a[Z]  # From a's bottom to b's.
    if z_center == 1:
        rise -= (b[DZ] - a[DZ]) / 2
    height = min(a[DZ], rise + b[DZ]) - max(rise, 0.0)
    if height > 0 and isfinite(rise) and is_length(a[DZ]) and is_length(b[DZ]):
        area = overlap_bev(a, b)
        if area > 0:
            iou = over_union(area * height, a[DX] * a[DY] * a[DZ], b[DX] * b[DY] * b[DZ])
    return iou


def boxes_iou(
    run: Run, boxes_a: Array, boxes_b: Array, measure: int, aligned: int, z_center: int
) -> Array:
    boxes_a, boxes_b = boxes_a.astype(np.float64), boxes_b.astype(np.float64)
    return run(measure_pairs, boxes_a, boxes_b, measure, aligned, z_center)


def box_iou_rotated(
    run: Run, bboxes1: Array, bboxes2: Array, iof: int, aligned: int, clockwise: int
) -> Array:
    first, second = from_five_columns(bboxes1, clockwise), from_five_columns(bboxes2, clockwise)
    measured = boxes_iou(run, first, second, OVERLAP_BEV if iof else IOU_BEV, aligned, 1)
    if not iof:
        return measured
    return np.where(measured > 0, np.minimum(measured / (first[:, [DX]] * first[:, [DY]]), 1), 0)

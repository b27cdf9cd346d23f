"""The bird's-eye overlap of two rotated boxes, which are given as float64."""

from __future__ import annotations

from math import cos, isfinite, sin

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, clamp

X, Y, Z, DX, DY, DZ, YAW = range(7)


def from_five_columns(flat: Array, clockwise: int) -> Array:
    boxes = np.zeros((len(flat), 7))
    boxes[:, [X, Y, DX, DY, YAW]] = flat
    boxes[:, YAW] *= 1 if clockwise else -1
    return boxes


def overlap_bev(a: Array, b: Array) -> float:
    """The area that both footprints cover."""
    area = 0.0
    x, y = b[X] - a[X], b[Y] - a[Y]
    reach = (a[DX] + a[DY] + b[DX] + b[DY]) / 2
    if abs(x) < reach and abs(y) < reach and _has_area(a) and _has_area(b):
        cos_a, sin_a, cos_b, sin_b = cos(a[YAW]), sin(a[YAW]), cos(b[YAW]), sin(b[YAW])
        # All is measured in a's frame, so that map coordinates cost no precision.
        cos_turn, sin_turn = cos_a * cos_b + sin_a * sin_b, cos_a * sin_b - sin_a * cos_b
        center_x, center_y = x * cos_a + y * sin_a, y * cos_a - x * sin_a
        # Boxes that only touch get an exact 0 from this test, which the sum below would not give.
        if _reaches(a, b, center_x, center_y, cos_turn, sin_turn) and _reaches(
            b, a, x * cos_b + y * sin_b, y * cos_b - x * sin_b, cos_turn, sin_turn
        ):
            area = _area_within(a, b, center_x, center_y, cos_turn, sin_turn)
    return area


def iou_bev(a: Array, b: Array) -> float:
    iou = overlap_bev(a, b)
    if iou > 0:
        iou = over_union(iou, a[DX] * a[DY], b[DX] * b[DY])
    return iou


def over_union(shared: float, size_a: float, size_b: float) -> float:
    ratio = 0.0
    union = size_a + size_b - shared
    if isfinite(union) and union > 0:
        ratio = min(shared / union, 1.0)
    return ratio


def _has_area(box: Array) -> bool:
    return (
        isfinite(box[X])
        and isfinite(box[Y])
        and isfinite(box[YAW])
        and is_length(box[DX])
        and is_length(box[DY])
    )


def is_length(value: float) -> bool:
    return isfinite(value) and value > 0


def _reaches(box: Array, other: Array, x: float, y: float, cos_: float, sin_: float) -> bool:
    """Whether no side of `box` separates it from `other`, which is at (x, y) in its frame."""
    return (
        2 * abs(x) < box[DX] + abs(cos_) * other[DX] + abs(sin_) * other[DY]
        and 2 * abs(y) < box[DY] + abs(sin_) * other[DX] + abs(cos_) * other[DY]
    )


def _area_within(a: Array, b: Array, x: float, y: float, cos_: float, sin_: float) -> float:
    """b's outline, clamped to a, encloses the overlap, whose area is the integral of x dy."""
    area = 0.0
    along, across = b[DX] / 2, b[DY] / 2
    x0, y0 = x + (along * cos_ - across * sin_), y + (along * sin_ + across * cos_)
    for edge in range(4):  # Counter-clockwise.
        if edge % 2 == 0:
            along = -along
        else:
            across = -across
        x1, y1 = x + (along * cos_ - across * sin_), y + (along * sin_ + across * cos_)
        start, end = clamp(y0, -a[DY] / 2, a[DY] / 2), clamp(y1, -a[DY] / 2, a[DY] / 2)
        if start != end:
            x_start = x0 + (x1 - x0) * ((start - y0) / (y1 - y0))
            x_end = x0 + (x1 - x0) * ((end - y0) / (y1 - y0))
            mean_x = _clamped_mean(x_start, x_end, a[DX] / 2)
            area += mean_x * (end - start)
        x0, y0 = x1, y1
    return max(area, 0.0)


def _clamped_mean(start: float, end: float, limit: float) -> float:
    """The mean of a value that runs evenly from `start` to `end`, clamped to +-`limit`."""
    first, last = clamp(start, -limit, limit), clamp(end, -limit, limit)
    mean = first
    if first != last:
        total = first * (first - start) + (first + last) / 2 * (last - first) + last * (end - last)
        mean = total / (end - start)
    return mean

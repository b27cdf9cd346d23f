"""IoU of rotated boxes with gradients. The values are those of `boxes_iou`.

When a side moves outwards, the shared area grows by the length of it that lies in the other box.
`csrc/cpu/boxes/overlap_slopes.h` explains how all slopes follow from that.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, Run
from ms_ops.backends.hybrid._overlap import DX, DY, DZ, YAW, X, Y, Z, from_five_columns
from ms_ops.backends.hybrid.boxes_iou import IOU_3D, IOU_BEV, OVERLAP_BEV, boxes_iou


class _Slopes(NamedTuple):
    """The shared area, and its slopes in the other box's pose and in the sizes of both."""

    area: Array
    x: Array
    y: Array
    yaw: Array
    dx: Array
    dy: Array
    frame_dx: Array
    frame_dy: Array


class _SharedRange:
    """What two ranges share, where the second's centre is `offset` from the first's."""

    def __init__(self, offset: Array, first: Array, second: Array) -> None:
        # An end that both have counts half for each.
        upper = np.heaviside((first - second) / 2 - offset, 0.5)
        lower = np.heaviside((first - second) / 2 + offset, 0.5)
        self.length = np.minimum((first + second) / 2 - abs(offset), np.minimum(first, second))
        self.per_offset, self.per_second = upper - lower, (upper + lower) / 2
        above, below = (np.minimum(second / 2, first / 2 - sign * offset) for sign in (1, -1))
        self.middle = (above - below) / 2


def _rows(boxes: Array, with_heights: int) -> Array:
    """Seven columns of float64. A five-column box is one high."""
    if with_heights:
        return boxes.reshape(-1, 7).astype(np.float64)
    rows = from_five_columns(boxes.reshape(-1, 5), 1)
    rows[:, DZ] = 1
    return rows


def diff_iou_rotated(run: Run, box1: Array, box2: Array, with_heights: int) -> Array:
    a, b = _rows(box1, with_heights), _rows(box2, with_heights)
    return boxes_iou(run, a, b, IOU_3D if with_heights else IOU_BEV, 1, 1)


def diff_iou_rotated_grad(
    run: Run, box1: Array, box2: Array, grad: Array, with_heights: int
) -> tuple[Array, Array]:
    a, b = _rows(box1, with_heights), _rows(box2, with_heights)
    # In the smaller box's frame, the area of a hair-thin one is not lost to rounding.
    a_is_frame = a[:, [DX]] * a[:, [DY]] <= b[:, [DX]] * b[:, [DY]]
    frame, other = np.where(a_is_frame, a, b), np.where(a_is_frame, b, a)
    area = boxes_iou(run, frame, other, OVERLAP_BEV, 1, 1).ravel()
    to_frame, to_other = _gradients(frame.T, other.T, area, grad.ravel())
    columns = slice(None) if with_heights else [X, Y, DX, DY, YAW]
    return (
        np.where(a_is_frame, to_frame.T, to_other.T)[:, columns],
        np.where(a_is_frame, to_other.T, to_frame.T)[:, columns],
    )


def _gradients(frame: Array, other: Array, area: Array, grad: Array) -> Array:
    """To both boxes. Here a box is a column."""
    axis = np.exp(1j * frame[YAW])
    offset = (other[X] - frame[X] + 1j * (other[Y] - frame[Y])) / axis
    turn = np.where(other[YAW] == frame[YAW], 1, np.exp(1j * other[YAW]) / axis)
    parallel = _slopes_of_parallel(frame, other, offset)
    crossed = _slopes_of_crossed(frame, other, offset, turn, area)
    slopes = _Slopes(*np.where(turn.imag == 0, parallel, crossed))
    height = _SharedRange(other[Z] - frame[Z], frame[DZ], other[DZ])

    shared = slopes.area * height.length
    union = frame[DX:YAW].prod(axis=0) + other[DX:YAW].prod(axis=0) - shared
    per_shared, per_volume = grad / union * (1 + shared / union), grad / union * (shared / union)
    per_area, per_height = per_shared * height.length, per_shared * slopes.area

    def to_sizes(box: Array, dx: Array, dy: Array, dz: Array) -> list[Array]:
        return [
            per_area * dx - per_volume * box[DZ] * box[DY],
            per_area * dy - per_volume * box[DZ] * box[DX],
            per_height * dz - per_volume * (box[DX] * box[DY]),
        ]

    shift = (slopes.x + 1j * slopes.y) * axis
    move = np.array([per_area * shift.real, per_area * shift.imag, per_height * height.per_offset])
    to_other = [*move, *to_sizes(other, slopes.dx, slopes.dy, height.per_second)]
    to_other.append(per_area * slopes.yaw)
    # Moving or turning both boxes together changes nothing.
    to_frame = [*-move, *to_sizes(frame, slopes.frame_dx, slopes.frame_dy, 1 - height.per_second)]
    to_frame.append(per_area * (offset.imag * slopes.x - offset.real * slopes.y - slopes.yaw))
    overlap = (area > 0) & (height.length > 0) & (union > 0) & np.isfinite(union)
    return np.where(overlap, [to_frame, to_other], 0)


def _slopes_of_parallel(frame: Array, other: Array, offset: Array) -> _Slopes:
    x = _SharedRange(offset.real, frame[DX], other[DX])
    y = _SharedRange(offset.imag, frame[DY], other[DY])
    per_x, per_y = y.length * x.per_offset, x.length * y.per_offset
    per_dx, per_dy = y.length * x.per_second, x.length * y.per_second
    per_yaw = x.middle * per_y - y.middle * per_x
    per_sizes = per_dx, per_dy, y.length - per_dx, x.length - per_dy
    return _Slopes(x.length * y.length, per_x, per_y, per_yaw, *per_sizes)


def _slopes_of_crossed(
    frame: Array, other: Array, offset: Array, turn: Array, area: Array
) -> _Slopes:
    # In a mirror, if need be, the other box is turned by between no turn and a quarter.
    mirror = np.where(turn.real * turn.imag < 0, -1, 1)
    cos, sin = np.maximum(abs(turn.real), 1e-100), np.maximum(abs(turn.imag), 1e-100)
    x, y = offset.real, offset.imag * mirror
    # A row for each side, counter-clockwise. Each is the first, in a plane turned by quarters.
    gaps = frame[[DX, DY, DX, DY]] / 2 - [x, y, -x, -y]
    reach, half = other[[DX, DY, DX, DY]] / 2, other[[DY, DX, DY, DX]] / 2
    enter_x = np.clip((reach * cos - gaps) / sin, -half, half)
    leave_x = np.clip((reach * cos + gaps[[2, 3, 0, 1]]) / sin, -half, half)
    enter_y = np.clip(-(reach * sin + gaps[[3, 0, 1, 2]]) / cos, -half, half)
    leave_y = np.clip((gaps[[1, 2, 3, 0]] - reach * sin) / cos, -half, half)
    start, end = np.clip([enter_x, leave_x], enter_y, leave_y)
    start_x, end_x = np.clip([enter_y, leave_y], enter_x, leave_x)
    lengths = end - start
    frame_lengths = cos * ((start - enter_y) - (leave_y - end))
    frame_lengths += (sin * ((leave_x - end_x) - (start_x - enter_x)))[[1, 2, 3, 0]]
    along, across = lengths[:2] - lengths[2:]
    return _Slopes(
        area,
        along * cos - across * sin,
        (along * sin + across * cos) * mirror,
        (lengths * (start + end)).sum(axis=0) * mirror / -2,
        *(lengths[:2] + lengths[2:]) / 2,
        *(frame_lengths[:2] + frame_lengths[2:]) / 2,
    )

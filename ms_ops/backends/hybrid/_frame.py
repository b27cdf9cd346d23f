"""Where a point lies in a box's own frame.

A frame is a tensor of the geometry's type, so that its numbers are rounded as on other backends.
"""

from __future__ import annotations

from math import cos, isfinite, sin
from typing import Any

from ms_ops.backends.hybrid._dsl import Array, float64, is_finite
from ms_ops.backends.hybrid._overlap import DX, DY, DZ, YAW, X, Y, Z, is_length

COS, SIN, HALF_X, HALF_Y, LIFT, FRAME_SIZE = range(6)


def is_solid(box: Array) -> bool:
    """Whether the box can hold points."""
    return (
        is_finite(box)
        and isfinite(box[YAW])
        and is_length(box[DX])
        and is_length(box[DY])
        and is_length(box[DZ])
    )


def set_frame(frame: Array, box: Array, z_center: int) -> None:
    frame[COS], frame[SIN] = cos(float64(box[YAW])), sin(float64(box[YAW]))
    frame[HALF_X], frame[HALF_Y] = box[DX] / 2, box[DY] / 2
    if z_center == 1:
        frame[LIFT] = box[DZ] / 2


def to_frame(point: Array, box: Array, frame: Array) -> tuple[Any, Any, Any]:
    """The point's offsets from the middle of the box's bottom face."""
    x, y = point[X] - box[X], point[Y] - box[Y]
    along = x * frame[COS] + y * frame[SIN]
    across = y * frame[COS] - x * frame[SIN]
    return along, across, (point[Z] - box[Z]) + frame[LIFT]


def is_inside(along: Any, across: Any, up: Any, box: Array, frame: Array) -> bool:
    """The x and y faces are outside, the z faces inside."""
    return (
        abs(along) < frame[HALF_X]
        and abs(across) < frame[HALF_Y]
        and 0 <= up <= box[DZ]
        and isfinite(along)
        and isfinite(across)
        and isfinite(up)
    )

"""Slopes of a bilinear sample, taken from the kernel that samples.

A cell is the space between neighbouring pixel centres. Within one, a sample is linear in each
coordinate, so its slope along an axis is exactly the difference of two samples of that cell, over
their distance. They lie a quarter of a pixel inside it, so that rounding keeps them in the cell.
"""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

_LONGEST_IN_FLOAT32 = 2**22  # Past it, a quarter of a pixel is lost to rounding.


def check_length(caller: str, what: str, pixels: int, real: Any) -> None:
    if real != ms.float64 and ops.isconstant(pixels) and pixels > _LONGEST_IN_FLOAT32:
        raise ValueError(
            f"{caller}: a second derivative needs float64 where {what} has more than "
            f"{_LONGEST_IN_FLOAT32} pixels, got {pixels}"
        )


def two_points(
    positions: Tensor, scale: Tensor, shift: float, margin: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Two coordinates in the cell of each position, and how many pixels they are apart.

    A kernel finds a position as `(coordinate + shift) * scale - margin`. The distance is found so
    too, and thus holds the kernel's rounding.
    """
    start = ops.floor(positions) + margin
    low, high = (start + 0.25) / scale - shift, (start + 0.75) / scale - shift
    return low, high, ((high + shift) * scale - margin) - ((low + shift) * scale - margin)


def axis_masks(axes: int) -> tuple[Tensor, ...]:
    """For each axis, which of a point's coordinates lies along it."""
    return tuple(Tensor(row, ms.bool_) for row in np.eye(axes, dtype=bool))

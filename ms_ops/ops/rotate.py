"""Quarter turns of an image."""

from __future__ import annotations

from collections.abc import Sequence

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def rotate(image: Array, angle: float, *, axes: Sequence[int] = (0, 1)) -> Array:
    """Turns `image` clockwise by a multiple of 90 degrees."""
    return call("rotate", (image,), (angle, axes))

"""Quarter turns of an image."""

from __future__ import annotations

from collections.abc import Sequence

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def rotate(image: Array, angle: float, *, axes: Sequence[int] = (0, 1)) -> Array:
    """Turns an image clockwise by a multiple of 90 degrees.

    The result is `np.rot90(image, -angle // 90, axes)`, as a new contiguous array, also for a whole
    turn. Any axis may be empty. The gradient, for floats, is the opposite turn.

    Args:
        image: At least two axes, of any type of 1, 2, 4 or 8 bytes.
        angle: In degrees. A negative one turns counter-clockwise.
        axes: The rows' axis and the columns' axis: the default for `[H, W]` and `[H, W, C]`, and
            `(2, 3)` for `[N, C, H, W]`. Negative ones count from the end.

    Returns:
        The type of `image`, and its shape with the two axes swapped by an odd number of quarters.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> ms_ops.rotate(np.uint8([[1, 2, 3], [4, 5, 6]]), 90).tolist()
        [[4, 1], [5, 2], [6, 3]]
    """
    return call("rotate", (image,), (angle, axes))

"""Sampling an image or a volume at given coordinates."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def grid_sample(
    input: Array,
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
    *,
    channels_last: bool = False,
) -> Array:
    """Samples an image or a volume at given coordinates, as `torch.nn.functional.grid_sample` does.

    A sample with a NaN coordinate is 0 and has no gradient. Huge and infinite coordinates never
    give NaN: they read 0, the border or, under reflection, the centre. An image without pixels
    gives zeros, and any other empty axis an empty result. Gradients go to `input` and `grid`; the
    grid's is 0 in "nearest" mode. Every mode but "bicubic" has second derivatives.

    Args:
        input: `[B, C, H, W]` or `[B, C, D, H, W]`, in float32, float16, bfloat16 or float64.
        grid: `[B, Ho, Wo, 2]` or `[B, Do, Ho, Wo, 3]`, in any of those types. A coordinate is
            `(x, y)` or `(x, y, z)`, along W, H and D, and the image spans -1 to 1. Pixel positions
            are computed in at least float32.
        mode: "bilinear", "nearest" (halves go to the even pixel), or for images "bicubic".
        padding_mode: What lies outside the image: "zeros", its "border" or its "reflection".
        align_corners: Whether -1 and 1 are the corner pixels' centres, not their outer edges.
        channels_last: Whether C is the last axis of `input` and of the result.

    Returns:
        `[B, C, Ho, Wo]` or `[B, C, Do, Ho, Wo]`, in the type of `input`.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> image = np.float32([[[[1, 2], [3, 4]]]])
        >>> grid = np.float32([[[[0, 0], [1, -1], [5, 0]]]])  # Centre, top right, outside.
        >>> ms_ops.grid_sample(image, grid, align_corners=True).tolist()
        [[[[2.5, 2.0, 0.0]]]]
    """
    # PyTorch's own default is None, which ported code passes on.
    aligned = False if align_corners is None else align_corners
    return call("grid_sample", (input, grid), (mode, padding_mode, aligned, channels_last))

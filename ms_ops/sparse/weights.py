"""Other libraries' convolution weights, in our layout."""

from __future__ import annotations

import math

import numpy as np

# Where each has its output and input channels. The kernel's axes lie between, in their order.
_CHANNEL_AXES = {"spconv2": (0, -1), "spconv1": (-1, -2), "spconv2.1": (-2, -1)}


def convert_weight(weight: np.ndarray, layout: str, *, strided: bool = False) -> np.ndarray:
    """A checkpoint's weight as `[out, *kernel_size, in]`, in 2-D or 3-D.

    Shapes can coincide, so the layout must be named.

    Args:
        weight: A NumPy array. It is not changed.
        layout: "spconv2" for `[out, kz, ky, kx, in]`, which spconv has from 2.2 on; "spconv1" for
            `[kz, ky, kx, in, out]`, as in mmcv too; "spconv2.1" for `[kz, ky, kx, out, in]`.
        strided: Whether it is a regular convolution's with a stride. This matters only for a kernel
            of one cell: without a stride, spconv 2.x reads such a weight's memory as `[in, out]`,
            whatever its shape says.

    Example:
        >>> import numpy as np
        >>> from ms_ops.sparse import convert_weight
        >>> convert_weight(np.zeros((3, 1, 1, 64, 128)), "spconv1").shape
        (128, 3, 1, 1, 64)
    """
    if layout not in _CHANNEL_AXES:
        choices = ", ".join(map(repr, _CHANNEL_AXES))
        raise ValueError(f"convert_weight: layout must be one of {choices}, got {layout!r}")
    if not isinstance(weight, np.ndarray):
        got = type(weight).__name__
        raise TypeError(f"convert_weight: weight must be a NumPy array, got {got}; call .numpy()")
    if weight.ndim not in (4, 5):
        raise ValueError(f"convert_weight: weight must have 4 or 5 axes, got shape {weight.shape}")
    ours = np.moveaxis(weight, _CHANNEL_AXES[layout], (0, -1))
    if math.prod(ours.shape[1:-1]) == 1 and layout != "spconv1" and not strided:
        ours = weight.reshape(ours.shape[-1], len(ours)).T.reshape(ours.shape)
    return ours.copy()

"""A weighted sum of bilinear samples from several feature maps."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def multi_scale_deformable_attn(
    value: Array,
    value_spatial_shapes: Array,
    value_level_start_index: Array,
    sampling_locations: Array,
    attention_weights: Array,
    im2col_step: int = 64,
) -> Array:
    """For each query and head, the weighted sum of P bilinear samples from each of L feature maps.

    Outside a map lie zeros. A sample that touches no pixel, as at a NaN or infinite location, adds
    nothing whatever its weight, and has no gradient. Everything is computed in float32, or in
    float64 if any input is. Any axis may be empty. Gradients go to `value`, `sampling_locations`
    and `attention_weights`.

    No sampled value is kept, for the gradient either, so memory beyond the inputs and the outputs
    does not grow with the queries.

    A level that does not fit in `value` raises a `RuntimeError` that names it. On `ascend` and
    `emulator`, whose kernels cannot raise, it counts as empty.

    Args:
        value: `[B, S, H, C]`, in float32, float16, bfloat16 or float64: the S pixels of all levels,
            each level row by row, with C channels for each of H heads.
        value_spatial_shapes: `[L, 2]`, int32 or int64: each level's height and width.
        value_level_start_index: `[L]`, int32 or int64: where each level starts among the S pixels.
        sampling_locations: `[B, Q, H, L, P, 2]`, in any of the float types. A location is `(x, y)`,
            and a map spans 0 to 1, so x falls on the pixel `x * width - 0.5`.
        attention_weights: `[B, Q, H, L, P]`, in any of the float types. No softmax is applied.
        im2col_step: Ignored. It is here for code that was written for mmcv.

    Returns:
        `[B, Q, H * C]`, in the type of `value`.

    Example:
        >>> import numpy as np
        >>> import ms_ops
        >>> value = np.float32([1, 2, 3, 4]).reshape(1, 4, 1, 1)  # One level of 2 x 2.
        >>> levels = np.int32([[2, 2]]), np.int32([0])
        >>> centre_and_top_right = np.float32([0.5, 0.5, 0.75, 0.25]).reshape(1, 1, 1, 1, 2, 2)
        >>> weights = np.float32([1, 10]).reshape(1, 1, 1, 1, 2)
        >>> ms_ops.multi_scale_deformable_attn(value, *levels, centre_and_top_right, weights)
        array([[[22.5]]], dtype=float32)
    """
    return call(
        "multi_scale_deformable_attn",
        (
            value,
            value_spatial_shapes,
            value_level_start_index,
            sampling_locations,
            attention_weights,
        ),
        (),
    )

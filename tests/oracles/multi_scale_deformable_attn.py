"""One sample at a time, as a tent over the pixels: 1 at the sample, and 0 a pixel away."""

import math

import numpy as np


def _tent(place, side):
    """The pixels along one axis, each with the tent's height and that height's derivative."""
    low = math.floor(place)
    both = [(low, -1), (low + 1, 1)]
    return [(pixel, 1 - abs(place - pixel), slope) for pixel, slope in both if 0 <= pixel < side]


def _samples(shapes, starts, locations, real):
    """Each sample that touches a map, with (pixel, share, derivatives by x and y) for its taps."""
    for at in np.ndindex(locations.shape[:-1]):
        height, width = shapes[at[3]].tolist()
        # The derivatives jump at a pixel's centre, so the side must be that of the type under test.
        x, y = (
            float(real(location) * real(side) - real(0.5))
            for location, side in zip(locations[at], (width, height))
        )
        if -1 < x < width and -1 < y < height and width and height:
            yield (
                at,
                [
                    (
                        starts[at[3]] + i * width + j,
                        u * v,
                        np.array([du * v * width, dv * u * height]),
                    )
                    for i, v, dv in _tent(y, height)
                    for j, u, du in _tent(x, width)
                ],
            )


def multi_scale_deformable_attn(
    value,
    value_spatial_shapes,
    value_level_start_index,
    sampling_locations,
    attention_weights,
    im2col_step=64,
    real=np.float64,
):
    batch, queries, heads = attention_weights.shape[:3]
    result = np.zeros((batch, queries, heads, value.shape[3]))
    levels = value_spatial_shapes, value_level_start_index
    for at, taps in _samples(*levels, sampling_locations, real):
        sampled = sum(share * value[at[0], pixel, at[2]] for pixel, share, _ in taps)
        result[at[:3]] += attention_weights[at] * sampled
    return result.reshape(batch, queries, heads * value.shape[3])


def multi_scale_deformable_attn_grad(
    grad,
    value,
    value_spatial_shapes,
    value_level_start_index,
    sampling_locations,
    attention_weights,
    im2col_step=64,
    real=np.float64,
):
    grad = grad.reshape(*attention_weights.shape[:3], value.shape[3])
    to_value, to_locations = np.zeros(value.shape), np.zeros(sampling_locations.shape)
    to_weights = np.zeros(attention_weights.shape)
    levels = value_spatial_shapes, value_level_start_index
    for at, taps in _samples(*levels, sampling_locations, real):
        for pixel, share, derivatives in taps:
            to_value[at[0], pixel, at[2]] += attention_weights[at] * share * grad[at[:3]]
            product = np.sum(grad[at[:3]] * value[at[0], pixel, at[2]])
            to_weights[at] += share * product
            to_locations[at] += derivatives * product
        to_locations[at] *= attention_weights[at]
    return to_value, to_locations, to_weights

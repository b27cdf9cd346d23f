"""Sampling an image or a volume at given coordinates.

A sample is a sum over taps. Along each axis a coordinate gives one, two or four taps, each with a
pixel (-1 outside the image), a weight, and the weight's slope to the coordinate. An image is a
volume of depth 1, with a single tap along z.
"""

from __future__ import annotations

from math import prod

import numpy as np
from mindspore.ops import kernel
from numpy import floor, int32

from ms_ops.backends.hybrid._dsl import (
    Array,
    Run,
    allocate,
    clamp,
    float64,
    is_number,
    output_tensor,
)

BILINEAR, NEAREST, BICUBIC = range(3)
ZEROS, BORDER, REFLECTION = range(3)
X, Y, Z = range(3)
TAPS = {NEAREST: 1, BILINEAR: 2, BICUBIC: 4}
CUBIC_A = -0.75
FAR = 2.0**60  # Beyond any image, yet finite when multiplied by a side.


@kernel
def sample(image: Array, grid: Array, mode: int, padding: int, aligned: int) -> Array:
    channels = image.shape[1]
    batch, samples, axes = grid.shape
    taps = TAPS[mode]
    z_taps = taps if axes == 3 else 1
    sampled = output_tensor((batch, channels, samples), image.dtype)
    pixels, weights = allocate((3, taps), "int32"), allocate((3, taps), "float64")
    slopes, rounded = allocate((3, taps), "float64"), allocate((1,), grid.dtype)
    for b in range(batch):
        for s in range(samples):
            _find_taps(pixels, weights, slopes, rounded, image, grid[b, s], axes, padding, aligned)
            for k in range(z_taps):
                for j in range(taps):
                    for i in range(taps):
                        z, y, x = pixels[Z, k], pixels[Y, j], pixels[X, i]
                        if z >= 0 and y >= 0 and x >= 0:
                            weight = weights[Z, k] * weights[Y, j] * weights[X, i]
                            for c in range(channels):
                                sampled[b, c, s] += weight * float64(image[b, c, z, y, x])
    return sampled


@kernel
def sample_grad(
    image: Array, grid: Array, grad: Array, mode: int, padding: int, aligned: int
) -> tuple[Array, Array]:
    channels = image.shape[1]
    batch, samples, axes = grid.shape
    taps = TAPS[mode]
    z_taps = taps if axes == 3 else 1
    grad_image = output_tensor(image.shape, image.dtype)
    grad_grid = output_tensor(grid.shape, "float64")
    pixels, weights = allocate((3, taps), "int32"), allocate((3, taps), "float64")
    slopes, rounded = allocate((3, taps), "float64"), allocate((1,), grid.dtype)
    for b in range(batch):
        for s in range(samples):
            _find_taps(pixels, weights, slopes, rounded, image, grid[b, s], axes, padding, aligned)
            for k in range(z_taps):
                for j in range(taps):
                    for i in range(taps):
                        z, y, x = pixels[Z, k], pixels[Y, j], pixels[X, i]
                        if z >= 0 and y >= 0 and x >= 0:
                            wz, wy, wx = weights[Z, k], weights[Y, j], weights[X, i]
                            grad_weight = 0.0
                            for c in range(channels):
                                upstream = float64(grad[b, c, s])
                                grad_image[b, c, z, y, x] += wz * wy * wx * upstream
                                grad_weight += upstream * float64(image[b, c, z, y, x])
                            if mode != NEAREST:
                                grad_grid[b, s, X] += wz * wy * slopes[X, i] * grad_weight
                                grad_grid[b, s, Y] += wz * slopes[Y, j] * wx * grad_weight
                                if axes == 3:
                                    grad_grid[b, s, Z] += slopes[Z, k] * wy * wx * grad_weight
    return grad_image, grad_grid


def _find_taps(
    pixels: Array,
    weights: Array,
    slopes: Array,
    rounded: Array,
    image: Array,
    point: Array,
    axes: int,
    padding: int,
    aligned: int,
) -> None:
    """The taps of one sample. Its coordinates run from the image's last axis back."""
    weights[Z, 0] = 1.0
    for i in range(axes):
        size = image.shape[4] if i == X else image.shape[3] if i == Y else image.shape[2]
        _set_taps(
            pixels[i],
            weights[i],
            slopes[i],
            rounded,
            point[i],
            size,
            pixels.shape[1],
            padding,
            aligned,
        )


def _set_taps(
    pixels: Array,
    weights: Array,
    slopes: Array,
    rounded: Array,
    coordinate: float,
    size: int,
    taps: int,
    padding: int,
    aligned: int,
) -> None:
    """The taps along one axis. NaN puts them all outside the image."""
    for tap in range(taps):
        pixels[tap] = -1
    if is_number(coordinate):
        side = float64(size)
        position, slope = _to_pixels(float64(coordinate), side, rounded, padding, aligned)
        if taps < 4:  # Bicubic pads each tap instead.
            position, direction = _pad(position, side, padding, aligned)
            slope *= direction
        if taps == 1:
            first = _round_half_even(position)
        else:
            first = floor(position) - float64(taps // 2 - 1)
        for tap in range(taps):
            pixel = first + float64(tap)
            if taps == 1:
                weights[tap] = 1.0
            elif taps == 2:
                weights[tap] = 1 - abs(position - pixel)
                slopes[tap] = -slope if tap == 0 else slope
            else:
                weights[tap], cubic_slope = _cubic(position - pixel)
                slopes[tap] = cubic_slope * slope
                pixel, _ = _pad(pixel, side, padding, aligned)
            if 0 <= pixel < side:
                pixels[tap] = int32(pixel)


def _to_pixels(
    coordinate: float, side: float, rounded: Array, padding: int, aligned: int
) -> tuple[float, float]:
    """From [-1, 1] to a position in pixels, and the slope of that map."""
    near = clamp(coordinate, -FAR, FAR)
    if padding == REFLECTION:  # Its period is 4.
        periods = _round_half_even(near / 4)
        near -= 4 * periods
    scale = (side - 1) / 2 if aligned == 1 else side / 2
    # Each step is rounded to the grid's type, so that halves fall as they do on other backends.
    rounded[0] = near + 1
    rounded[0] *= scale
    if aligned == 0:
        rounded[0] -= 0.5
    position = float64(rounded[0])
    if padding != REFLECTION:  # From here on every tap is outside.
        position = clamp(position, -3.0, side + 2)
    return position, scale


def _pad(position: float, side: float, padding: int, aligned: int) -> tuple[float, float]:
    """Where a position is read from, and the slope of that map."""
    direction = 1.0
    if padding == REFLECTION:
        wall = 0.0 if aligned == 1 else -0.5
        span = side - 1 - 2 * wall
        if span > 0 and (position < wall or position > wall + span):
            folds = floor((position - wall) / span)
            position -= folds * span
            if _is_odd(folds):
                position, direction = side - 1 - position, -1.0
    if padding != ZEROS and (position <= 0 or position >= side - 1):
        position, direction = clamp(position, 0.0, side - 1), 0.0
    return position, direction


def _cubic(offset: float) -> tuple[float, float]:
    """Keys's filter and its derivative, for offsets of at most 2."""
    d = abs(offset)
    if d <= 1:
        weight = ((CUBIC_A + 2) * d - (CUBIC_A + 3)) * d * d + 1
        slope = (3 * (CUBIC_A + 2) * d - 2 * (CUBIC_A + 3)) * d
    else:
        weight = CUBIC_A * (((d - 5) * d + 8) * d - 4)
        slope = CUBIC_A * ((3 * d - 10) * d + 8)
    return weight, -slope if offset < 0 else slope


def _round_half_even(value: float) -> float:
    """The DSL's own `round` takes halves away from zero once it is compiled."""
    whole = floor(value)
    if value > whole + 0.5 or (value == whole + 0.5 and value != whole and _is_odd(whole)):
        whole += 1
    return whole


def _is_odd(whole: float) -> bool:
    return whole != 2 * floor(whole / 2)


def _as_volume(array: Array, channels_last: int) -> Array:
    """[B, C, D, H, W]"""
    array = np.moveaxis(array, -1, 1) if channels_last else array
    return array if array.ndim == 5 else array[:, :, np.newaxis]


def _as_list(grid: Array) -> Array:
    """[B, samples, axes]"""
    return grid.reshape(len(grid), -1, grid.shape[-1])


def grid_sample(
    run: Run,
    image: Array,
    grid: Array,
    mode: int,
    padding_mode: int,
    align_corners: int,
    channels_last: int,
) -> Array:
    volume = _as_volume(image, channels_last)
    sampled = run(sample, volume, _as_list(grid), mode, padding_mode, align_corners)
    return np.moveaxis(sampled, 1, -1) if channels_last else sampled


def grid_sample_grad(
    run: Run,
    image: Array,
    grid: Array,
    grad: Array,
    mode: int,
    padding_mode: int,
    align_corners: int,
    channels_last: int,
) -> tuple[Array, Array]:
    volume, grad = _as_volume(image, channels_last), _as_volume(grad, channels_last)
    grad = grad.reshape(*grad.shape[:2], prod(grad.shape[2:]))
    grad_image, grad_grid = run(
        sample_grad, volume, _as_list(grid), grad, mode, padding_mode, align_corners
    )
    return np.moveaxis(grad_image, 1, -1) if channels_last else grad_image, grad_grid

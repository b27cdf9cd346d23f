"""A sample is a sum over taps, each weighted by a product of one filter per axis."""

import itertools
import math

import numpy as np

CUBIC_A = -0.75


def _pixel(coordinate, size, padding_mode, align_corners, real):
    """The position in pixels, rounded as `real` rounds it, and its slope to the coordinate."""
    coordinate = np.clip(np.nan_to_num(coordinate), -(2.0**60), 2.0**60)
    if padding_mode == "reflection":
        # Reflection has period 4, and every huge float is a multiple of 4.
        coordinate = coordinate - 4 * np.rint(coordinate / 4)
    scale, offset = ((size - 1) / 2, 0) if align_corners else (size / 2, 0.5)
    position = (coordinate.astype(real) + real(1)) * real(scale) - real(offset)
    return position.astype(np.float64), scale


def _pad(position, size, padding_mode, align_corners):
    """Where a position is read from, and the slope of that map."""
    slope = np.ones(position.shape)
    if padding_mode == "zeros":
        return position, slope
    if padding_mode == "reflection":
        low, high = (0, size - 1) if align_corners else (-0.5, size - 0.5)
        while low < high and ((position < low) | (position > high)).any():
            wall = np.clip(position, low, high)
            slope = np.where(wall == position, slope, -slope)
            position = 2 * wall - position
    inside = (position > 0) & (position < size - 1)
    return np.clip(position, 0, size - 1), slope * inside


def _cubic(offset):
    """Keys's filter and its derivative, for offsets of at most 2."""
    near = np.poly1d([CUBIC_A + 2, -(CUBIC_A + 3), 0, 1])
    far = np.poly1d([1, -5, 8, -4]) * CUBIC_A
    d = np.abs(offset)
    slope = np.where(d <= 1, near.deriv()(d), far.deriv()(d))
    return np.where(d <= 1, near(d), far(d)), slope * np.sign(offset)


def _axis_taps(coordinate, size, mode, padding_mode, align_corners, real):
    """A list of (pixel, weight, the weight's slope to the coordinate)."""
    position, scale = _pixel(coordinate, size, padding_mode, align_corners, real)
    if mode == "bicubic":  # Pads each tap, where the other modes pad the position.
        position = np.clip(position, -4.0 * size - 4, 4.0 * size + 4)
        taps = []
        for step in (-1, 0, 1, 2):
            pixel = np.floor(position) + step
            weight, slope = _cubic(position - pixel)
            taps.append((_pad(pixel, size, padding_mode, align_corners)[0], weight, slope * scale))
        return taps
    position, slope = _pad(position, size, padding_mode, align_corners)
    if mode == "nearest":
        return [(np.rint(position), np.ones(position.shape), np.zeros(position.shape))]
    low = np.floor(position)
    part = position - low
    return [(low, 1 - part, -slope * scale), (low + 1, part, slope * scale)]


def _taps(image, grid, *options):
    """For each tap: which samples it is inside the image for, and their pixels, weights and slopes.

    `image` has its channels last. The grid's coordinates run x, y, z: from the last axis back.
    """
    if image.size == 0:
        return
    sizes = image.shape[-2:0:-1]
    axes = [_axis_taps(grid[..., axis], size, *options) for axis, size in enumerate(sizes)]
    for tap in itertools.product(*axes):
        inside = ~np.isnan(grid).any(-1)
        for (pixel, _, _), size in zip(tap, sizes):
            inside &= (pixel >= 0) & (pixel < size)
        pixels, weights, slopes = ([value[inside] for value in part] for part in zip(*tap))
        at = (np.nonzero(inside)[0], *(pixel.astype(np.int64) for pixel in reversed(pixels)))
        slopes = [math.prod([*weights[:i], s, *weights[i + 1 :]]) for i, s in enumerate(slopes)]
        yield inside, at, math.prod(weights)[:, None], np.stack(slopes, -1)


def grid_sample(
    input,
    grid,
    mode="bilinear",
    padding_mode="zeros",
    align_corners=False,
    *,
    channels_last=False,
    real=np.float64,
):
    image = input if channels_last else np.moveaxis(input, 1, -1)
    sampled = np.zeros((*grid.shape[:-1], image.shape[-1]))
    for inside, at, weight, _ in _taps(image, grid, mode, padding_mode, align_corners, real):
        sampled[inside] += weight * image[at]
    return sampled if channels_last else np.moveaxis(sampled, -1, 1)


def grid_sample_grad(
    grad,
    input,
    grid,
    mode="bilinear",
    padding_mode="zeros",
    align_corners=False,
    *,
    channels_last=False,
    real=np.float64,
):
    grad_input, grad_grid = np.zeros(input.shape), np.zeros(grid.shape)
    grad, image, grad_image = (
        array if channels_last else np.moveaxis(array, 1, -1) for array in (grad, input, grad_input)
    )
    for inside, at, weight, slopes in _taps(image, grid, mode, padding_mode, align_corners, real):
        np.add.at(grad_image, at, weight * grad[inside])
        if mode != "nearest":
            grad_grid[inside] += slopes * np.sum(grad[inside] * image[at], -1, keepdims=True)
    return grad_input, grad_grid

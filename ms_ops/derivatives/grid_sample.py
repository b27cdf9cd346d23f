"""The term of `grid_sample`'s grid. `_cells.py` has the idea."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from ms_ops.derivatives._cells import axis_masks, check_length, two_points
from ms_ops.derivatives._terms import Operator, Tensors, Term, as_type, kept, or_zeros, working_type

_FAR = 2.0**60  # Beyond any image, yet finite when multiplied by a side.


def grid_sample(operator: Operator) -> Term:
    settings = operator.settings
    mode = settings["mode"]
    if mode == "bicubic":
        raise NotImplementedError("in mode 'bicubic'")
    if mode == "nearest":
        return _flat
    forward, gradient = operator.forward(), operator.gradient()
    axes, last = len(operator.signature.input_sizes[0]) - 2, bool(settings["channels_last"])
    masks, channel_axis = axis_masks(axes), -1 if last else 1
    image_axes = tuple(axes + (0 if last else 1) - axis for axis in range(axes))
    cells = _cells(settings["padding_mode"], bool(settings["align_corners"]))

    def term(inputs: Tensors, saved: Tensors, grad: Tensor, directions: Tensors) -> Any:
        real = working_type(inputs)
        for i in image_axes:
            check_length("grid_sample", "a side", inputs[0].shape[i], real)
        image, grid, grad = as_type(inputs[0], real), as_type(inputs[1], real), as_type(grad, real)
        sides = ops.stack([ops.scalar_to_tensor(image.shape[i], ms.int64) for i in image_axes])
        low, high, pace = cells(ops.stop_gradient(grid), as_type(sides, real))
        steps = ops.unstack(pace * as_type(directions[1], real), -1)
        tangent, to_image, to_grid = 0, 0, 0
        for axis in range(axes):
            step, along = ops.expand_dims(steps[axis], channel_axis), masks[axis]
            below, above = (
                (image, ops.where(along, low, grid)),
                (image, ops.where(along, high, grid)),
            )
            tangent = tangent + step * (forward(above) - forward(below))
            weighted = step * grad
            lower, upper = gradient(below, saved, weighted), gradient(above, saved, weighted)
            to_image = to_image + (upper[0] - lower[0])
            to_grid = to_grid + kept(ops.logical_not(along), upper[1] - lower[1])
        return tangent, (to_image, to_grid)

    return term


def _flat(inputs: Tensors, saved: Tensors, grad: Tensor, directions: Tensors) -> Any:
    """The nearest pixel does not move with the grid."""
    return or_zeros(None, grad), (None, None)


def _cells(padding: str, aligned: bool) -> Callable[[Tensor, Tensor], Tensors]:
    """From a grid and the image's sides to two coordinates in each cell, and the factor from their
    samples' difference to the slope.

    It takes the kernels' steps in their order, so that a sample on a pixel's centre gets the cell
    that its first derivative has.
    """
    margin = 0.0 if aligned else 0.5

    def cells(grid: Tensor, sides: Tensor) -> Tensors:
        last, is_number = sides - 1, ops.logical_not(ops.isnan(grid))
        scale = (last + 2 * margin) * 0.5
        near = ops.clamp(kept(is_number, grid), -_FAR, _FAR)
        if padding == "reflection":  # Its period is 4.
            near = near - 4 * ops.round(near * 0.25)
        positions, slopes = (near + 1) * scale - margin, scale * ops.ones_like(grid)
        if padding == "reflection":
            folded = ops.maximum(-2 * margin - positions, positions)
            folded = ops.minimum(2 * (last + margin) - folded, folded)
            positions, slopes = folded, ops.where(folded == positions, slopes, -slopes)
        if padding == "zeros":
            moves = ops.logical_and(positions >= -1, positions < sides)
        else:
            moves = ops.logical_and(positions > 0, positions < last)
        moves = ops.logical_and(moves, is_number)
        low, high, apart = two_points(kept(moves, positions), ops.clamp(scale, 0.5), 1.0, margin)
        return (
            ops.where(moves, low, grid),
            ops.where(moves, high, grid),
            kept(moves, slopes) / apart,
        )

    return cells

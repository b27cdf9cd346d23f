"""The term of deformable attention's sampling locations. `_cells.py` has the idea.

Each sample's step goes into its weight, so that the samples are never held.
"""

from __future__ import annotations

from typing import Any

from mindspore import Tensor, ops

from ms_ops.derivatives._cells import axis_masks, check_length, two_points
from ms_ops.derivatives._terms import Operator, Tensors, Term, as_type, kept, working_type


def multi_scale_deformable_attn(operator: Operator) -> Term:
    forward, gradient, masks = operator.forward(), operator.gradient(), axis_masks(2)

    def term(inputs: Tensors, saved: Tensors, grad: Tensor, directions: Tensors) -> Any:
        real = working_type(inputs)
        check_length("multi_scale_deformable_attn", "value", inputs[0].shape[1], real)
        maps = (as_type(inputs[0], real), inputs[1], inputs[2])
        places, weights = as_type(inputs[3], real), as_type(inputs[4], real)
        grad = as_type(grad, real)
        low, high, pace = _cells(ops.stop_gradient(places), as_type(inputs[1], real), masks[0])
        steps = ops.unstack(pace * as_type(directions[3], real), -1)
        tangent, to_value, to_places, to_weights = 0, 0, 0, 0
        for axis in range(2):
            along, weighted = masks[axis], steps[axis] * weights
            below = maps + (ops.where(along, low, places), weighted)
            above = maps + (ops.where(along, high, places), weighted)
            tangent = tangent + (forward(above) - forward(below))
            lower, upper = gradient(below, saved, grad), gradient(above, saved, grad)
            to_value = to_value + (upper[0] - lower[0])
            to_places = to_places + kept(ops.logical_not(along), upper[3] - lower[3])
            to_weights = to_weights + steps[axis] * (upper[4] - lower[4])
        return tangent, (to_value, None, None, to_places, to_weights)

    return term


def _cells(places: Tensor, shapes: Tensor, is_x: Tensor) -> Tensors:
    """Two coordinates in each cell, and the factor from their samples' difference to the slope."""
    heights, widths = ops.unstack(shapes.reshape(-1, 1, 1, 2), -1)
    sides = ops.where(is_x, widths, heights)
    positions = places * sides - 0.5
    moves = ops.logical_and(positions > -1, positions < sides)
    low, high, apart = two_points(kept(moves, positions), ops.clamp(sides, 1.0), 0.0, 0.5)
    return ops.where(moves, low, places), ops.where(moves, high, places), kept(moves, sides / apart)

"""The terms of operators that select among their inputs, as a maximum does.

The tangent is the direction, selected as the inputs were. A gradient does not move with the inputs,
so there are no changes.
"""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from ms_ops.derivatives._terms import (
    Operator,
    Tensors,
    Term,
    as_type,
    kept,
    or_zeros,
    replaced,
    widened,
    working_type,
)


def dynamic_scatter(operator: Operator) -> Term:
    """A row is in one voxel, so a gradient of ones marks the maxima, and their sum selects them."""
    if operator.settings["reduce_type"] != "max":
        return _linear(operator, 0)
    summed, gradient = operator.forward(reduce_type="sum"), operator.gradient()

    def term(inputs: Tensors, saved: Tensors, grad: Tensor, directions: Tensors) -> Any:
        ones = as_type(ops.ones_like(widened(grad)), grad.dtype)
        chosen = widened(ops.stop_gradient(gradient(inputs, saved, ones)[0])) != 0
        return summed((kept(chosen, widened(directions[0])), inputs[1])), (None, None)

    return term


def roiaware_pool3d(operator: Operator) -> Term:
    if operator.settings["mode"] not in ("max", 0):
        return _linear(operator, 2)
    indices = operator.outputs(indices=True)

    def term(inputs: Tensors, saved: Tensors, grad: Tensor, directions: Tensors) -> Any:
        argmax = indices(inputs)[0]
        voxels = argmax.shape[0] * argmax.shape[1] * argmax.shape[2] * argmax.shape[3]
        picked = _picked(widened(directions[2]), argmax.reshape(voxels, argmax.shape[4]))
        return picked.reshape(argmax.shape), (None, None, None)

    return term


def sparse_max_pool(operator: Operator) -> Term:
    def term(inputs: Tensors, saved: Tensors, grad: Tensor, directions: Tensors) -> Any:
        return _picked(widened(directions[0]), saved[0]), (None, None, None)

    return term


def nms_rotated(operator: Operator) -> Term:
    def term(inputs: Tensors, saved: Tensors, grad: Tensor, directions: Tensors) -> Any:
        real = working_type(inputs[:2])
        dets, scores = or_zeros(directions[0], inputs[0]), or_zeros(directions[1], inputs[1])
        rows = ops.cat((as_type(dets, real), ops.expand_dims(as_type(scores, real), 1)), 1)
        # Past the count, a graph's `keep` holds anything.
        keep = ops.minimum(
            ops.clamp(saved[0], -1), ops.scalar_to_tensor(rows.shape[0] - 1, ms.int64)
        )
        return _picked(rows, ops.tile(ops.expand_dims(keep, 1), (1, 6))), (None, None, None)

    return term


def _linear(operator: Operator, at: int) -> Term:
    """For the modes that only sum."""
    forward = operator.forward()

    def term(inputs: Tensors, saved: Tensors, grad: Tensor, directions: Tensors) -> Any:
        return forward(replaced(inputs, at, directions[at])), (None,) * len(inputs)

    return term


def _picked(values: Tensor, rows: Tensor) -> Tensor:
    """`values[rows[m, c], c]`, or 0 where the row is -1."""
    padded = ops.cat((ops.zeros((1, values.shape[1]), values.dtype), values))
    return ops.gather_elements(padded, 0, rows + 1)

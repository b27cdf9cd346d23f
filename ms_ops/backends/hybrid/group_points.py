"""Gathering features by index, and scattering their gradient back."""

from __future__ import annotations

import numpy as np
from mindspore.ops import kernel

from ms_ops.backends.hybrid._dsl import Array, Run, interpreted, output_tensor


@kernel
def gather(features: Array, indices: Array) -> Array:
    batch, channels, _ = features.shape
    picks = indices.shape[1]
    grouped = output_tensor((batch, channels, picks), features.dtype)
    for b in range(batch):
        for pick in range(picks):
            point = indices[b, pick]
            if point >= 0:  # -1 is padding.
                for c in range(channels):
                    grouped[b, c, pick] = features[b, c, point]
    return grouped


@kernel
def scatter(grad: Array, indices: Array, points: int) -> Array:
    batch, channels, picks = grad.shape
    grad_features = output_tensor((batch, channels, points), grad.dtype)
    for b in range(batch):
        for pick in range(picks):
            point = indices[b, pick]
            if point >= 0:
                for c in range(channels):
                    grad_features[b, c, point] += grad[b, c, pick]
    return grad_features


def group_points(run: Run, features: Array, indices: Array, channels_last: int) -> Array:
    axis = -1 if channels_last else 1
    grouped = run(gather, np.moveaxis(features, axis, 1), indices.reshape(len(indices), -1))
    return np.moveaxis(grouped, 1, axis)


def group_points_grad(
    run: Run, features: Array, indices: Array, grad: Array, channels_last: int
) -> Array:
    axis = -1 if channels_last else 1
    batch, channels, points = np.moveaxis(features, axis, 1).shape
    grad = np.moveaxis(grad, axis, 1).reshape(batch, channels, -1)
    return np.moveaxis(run(scatter, grad, indices.reshape(batch, -1), points), 1, axis)


@interpreted
def stack_group_points(
    features: Array, indices: Array, features_batch_cnt: Array, indices_batch_cnt: Array
) -> Array:
    rows = _global_indices(indices, features_batch_cnt, indices_batch_cnt)
    return gather(features.T[None], rows).reshape(-1, *indices.shape).swapaxes(0, 1)


@interpreted
def stack_group_points_grad(
    features: Array,
    indices: Array,
    features_batch_cnt: Array,
    indices_batch_cnt: Array,
    grad: Array,
) -> Array:
    rows = _global_indices(indices, features_batch_cnt, indices_batch_cnt)
    by_channel = grad.swapaxes(0, 1).reshape(1, features.shape[1], indices.size)
    return scatter(by_channel, rows, len(features))[0].T


def _global_indices(indices: Array, points: Array, groups: Array) -> Array:
    """`[1, M * K]`: rows of the stacked features, or -1 for zeros."""
    scan = np.repeat(np.arange(len(groups)), groups)[:, None]
    first, count = (np.cumsum(points) - points)[scan], points[scan]
    wrong = (count > 0) & ((indices < -1) | (indices >= count))
    if wrong.any():
        group, slot = np.argwhere(wrong)[0]
        raise RuntimeError(
            f"grouping_operation: indices[{group}, {slot}] is {indices[group, slot]}, out of range "
            f"for the {count[group, 0]} points of scan {scan[group, 0]} (-1 is padding)"
        )
    return np.where((count > 0) & (indices >= 0), first + indices, -1).reshape(1, -1)

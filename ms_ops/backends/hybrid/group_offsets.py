"""Neighbours' offsets from their centres, and their features."""

from __future__ import annotations

from typing import Any

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, common_type, interpreted


@interpreted
def group_offsets(
    points: Array, centers: Array, indices: Array, features: Any, divisor: float, with_features: int
) -> Array:
    points, centers = common_type(points, centers)
    items = np.arange(len(indices))[:, None, None]
    parts = [(points[items, indices] - centers[:, :, None]) / divisor]
    if with_features:
        parts.append(features.swapaxes(1, 2)[items, indices])
    return np.moveaxis(np.concatenate(parts, -1), -1, 1)


@interpreted
def group_offsets_grad(
    points: Array,
    centers: Array,
    indices: Array,
    features: Any,
    grad: Array,
    divisor: float,
    with_features: int,
) -> tuple[Any, ...]:
    rows = np.moveaxis(common_type(grad, centers)[0], 1, -1).copy()
    rows[..., :3] /= divisor
    sums = np.zeros((*points.shape[:2], rows.shape[-1]), rows.dtype)
    np.add.at(sums, (np.arange(len(indices))[:, None, None], indices), rows)
    to_features = sums[..., 3:].swapaxes(1, 2) if with_features else None
    return sums[..., :3], -rows[..., :3].sum(2), to_features

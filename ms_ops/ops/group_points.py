"""Gathering features by index."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def group_points(features: Array, indices: Array, *, channels_last: bool = False) -> Array:
    """Gathers `features[B, C, N]` at `indices[B, M, K]` into `[B, C, M, K]`."""
    return call("group_points", (features, indices), (channels_last,))


def grouping_operation(
    features: Array,
    indices: Array,
    features_batch_cnt: None = None,
    indices_batch_cnt: None = None,
    *,
    channels_last: bool = False,
) -> Array:
    """`group_points` under mmcv's name. The counts of stacked batches must be None."""
    if features_batch_cnt is not None or indices_batch_cnt is not None:
        raise ValueError("grouping_operation: stacked batches are not supported; pass [B, C, N]")
    return group_points(features, indices, channels_last=channels_last)


def gather_points(features: Array, indices: Array) -> Array:
    """Gathers `features[B, C, N]` at `indices[B, M]` into `[B, C, M]`."""
    return call("gather_points", (features, indices), ())

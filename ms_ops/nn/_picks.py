"""The Cells' steps that choose indices.

Each defines another function, which keeps amp from rewriting it: see `_mindspore/precision.py`.
"""

from __future__ import annotations

import mindspore as ms
from mindspore import Tensor, ops

from ms_ops._mindspore.random import uniform_like
from ms_ops.ops.furthest_point_sample import (
    furthest_point_sample,
    furthest_point_sample_with_features,
)


def pad_at_random(indices: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """Each row's distinct indices, rising, then random draws from them; and how many there are."""

    def sort(rows: Tensor) -> Tensor:
        return ops.sort(rows)[0]

    rising = sort(indices)
    slots = ops.arange(length, dtype=ms.int32)
    before = ops.gather(rising, ops.maximum(slots - 1, 0), 2)
    fresh = ops.logical_or(rising != before, slots == 0)
    distinct = sort(ops.select(fresh, rising, ops.full_like(rising, 2**31 - 1)))
    counts = fresh.astype(ms.int32).sum(2, keepdims=True).astype(ms.int32)
    draws = (uniform_like(indices) * counts).astype(ms.int32)
    chosen = ops.where(slots < counts, slots, ops.minimum(draws, counts - 1))
    return ops.gather_elements(distinct, 2, chosen), counts.squeeze(2).astype(ms.float32)


def sample_range(
    points_xyz: Tensor, features: Tensor | None, begin: int, end: int, mode: str, count: int
) -> tuple[Tensor, ...]:
    """The furthest points from `begin` to `end`: two sets of them in "FS" mode."""

    def cut(values: Tensor, axis: int) -> Tensor:
        whole = begin == 0 and end == -1
        # The kernels take no integers, and a graph on the CPU cannot slice bfloat16.
        if not ops.is_floating_point(values) or (values.dtype == ms.bfloat16 and not whole):
            values = values.astype(ms.float32)
        if whole:
            return values
        stop = None if end == -1 else end
        return values[:, begin:stop] if axis == 1 else values[:, :, begin:stop]

    size = points_xyz.shape[1]
    if ops.isconstant(size) and end > size:
        raise ValueError(f"PointsSampler: a range ends at {end}, but there are {size} points")
    points = cut(points_xyz, 1)
    picks: tuple[Tensor, ...] = ()
    if mode != "D-FPS":
        if features is None:
            raise ValueError(f"PointsSampler: mode {mode} needs features")
        picks += (furthest_point_sample_with_features(points, cut(features, 2), count),)
    if mode != "F-FPS":
        picks += (furthest_point_sample(points, count),)
    return tuple([indices + begin for indices in picks]) if begin > 0 else picks

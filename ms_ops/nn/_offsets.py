"""From `QueryAndGroup`'s neighbours to its results.

Each public function defines another, which keeps amp from rewriting it: see
`_mindspore/precision.py`.
"""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from ms_ops import selection
from ms_ops._mindspore.graphs import Deferred
from ms_ops.nn._base import as_type, real_type
from ms_ops.nn._layout import join_channels, transposed
from ms_ops.ops.group_offsets import group_offsets
from ms_ops.ops.group_points import group_points


def _is_cpu() -> bool:
    return selection.get_backend() == "cpu"


_takes_shortcuts = Deferred(_is_cpu, _is_cpu)


def grouped_points(points: Tensor, indices: Tensor) -> Tensor:
    """`[B, 3, M, K]`. The CPU cannot transpose bfloat16."""

    def grouped(wide: Tensor) -> Tensor:
        return group_points(transposed(wide), indices)

    return as_type(grouped(as_type(points, real_type(points, points))), points.dtype)


def offsets_and_features(
    points: Tensor, centers: Tensor, indices: Tensor, features: Tensor | None, divisor: float
) -> Tensor:
    """On the CPU, MindSpore's subtraction and concatenation take five times as long as the gathers,
    so one kernel does it all."""

    def offsets(real: Any) -> Tensor:
        grouped = grouped_points(as_type(points, real), indices)
        grouped = grouped - transposed(as_type(centers, real)).unsqueeze(3)
        return grouped if divisor == 1 else grouped / divisor

    real, dtype = real_type(points, centers), points.dtype
    if features is not None and features.dtype != dtype:
        if not ops.is_floating_point(features):
            raise TypeError(f"QueryAndGroup: features must be floats, got {features.dtype}")
        dtype = ms.float64 if features.dtype == ms.float64 else real
    if _takes_shortcuts():
        typed = None if features is None else as_type(features, dtype)
        return group_offsets(as_type(points, dtype), centers, indices, typed, divisor)
    grouped = offsets(real)
    if features is not None:
        grouped = join_channels(grouped, group_points(features, indices))
    return as_type(grouped, dtype)

"""What `QueryAndGroup` does with its neighbours, in one pass over the result."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def group_offsets(
    points: Array, centers: Array, indices: Array, features: Array | None, divisor: float
) -> Array:
    """`[B, 3 + C, M, K]`: each picked point's offset from its centre over `divisor`, and then its
    features. `points[B, N, 3]`, `features[B, C, N]` and the result have one type."""
    return call("group_offsets", (points, centers, indices, features), (divisor,))

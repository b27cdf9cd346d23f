"""A weighted sum of three gathered features."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def three_interpolate(features: Array, indices: Array, weight: Array) -> Array:
    """Sums `features[B, C, M]` at `indices[B, N, 3]` times `weight[B, N, 3]` into `[B, C, N]`."""
    return call("three_interpolate", (features, indices, weight), ())

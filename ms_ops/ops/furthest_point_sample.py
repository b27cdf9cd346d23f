"""Furthest-point sampling."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def furthest_point_sample(points_xyz: Array, num_points: int) -> Array:
    """Picks `num_points` of `points_xyz[B, N, 3]`, each the furthest from those before it."""
    return call("furthest_point_sample", (points_xyz,), (num_points,))


def furthest_point_sample_with_dist(points_dist: Array, num_points: int) -> Array:
    """`furthest_point_sample` from a distance matrix `[B, N, N]`."""
    return call("furthest_point_sample_with_dist", (points_dist,), (num_points,))

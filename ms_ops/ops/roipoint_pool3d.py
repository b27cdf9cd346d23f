"""A fixed number of points from each box."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def roipoint_pool3d(
    points: Array,
    point_features: Array,
    boxes3d: Array,
    num_sampled_points: int = 512,
    *,
    z_origin: str = "bottom",
) -> tuple[Array, Array]:
    """The first points in each box with their features, and a flag for boxes without any."""
    return call(
        "roipoint_pool3d", (points, point_features, boxes3d), (num_sampled_points, z_origin)
    )

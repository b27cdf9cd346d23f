"""The first points within a radius of each centre."""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def ball_query(
    min_radius: float,
    max_radius: float,
    sample_num: int,
    xyz: Array,
    center_xyz: Array,
    xyz_batch_cnt: None = None,
    center_xyz_batch_cnt: None = None,
) -> Array:
    """The first `sample_num` points within a radius of each centre."""
    if xyz_batch_cnt is not None or center_xyz_batch_cnt is not None:
        raise ValueError("ball_query: stacked batches are not supported; pass [B, N, 3]")
    return call("ball_query", (xyz, center_xyz), (min_radius, max_radius, sample_num))

"""The first points within a radius of each centre."""

from __future__ import annotations

from math import isfinite
from typing import Any

import numpy as np
from mindspore.ops import kernel

from ms_ops.backends.hybrid._dsl import (
    Array,
    Run,
    common_type,
    interpreted,
    output_tensor,
    squared_distance,
)
from ms_ops.backends.hybrid._scans import scans


@kernel
def first_hits(
    xyz: Array, center_xyz: Array, radii_sq: Array, sample_num: int
) -> tuple[Array, Array]:
    batch, points, _ = xyz.shape
    centers = center_xyz.shape[1]
    indices = output_tensor((batch, centers, sample_num), "int32")
    counts = output_tensor((batch, centers), "int32")
    for b in range(batch):
        for m in range(centers):
            inner, outer = radii_sq[0], radii_sq[1]
            hits = 0
            for n in range(points):
                if hits < sample_num:
                    d2 = squared_distance(xyz[b, n], center_xyz[b, m])
                    if d2 <= outer and isfinite(d2) and (d2 == 0 or inner <= d2 < outer):
                        indices[b, m, hits] = n
                        hits += 1
            counts[b, m] = hits
            for slot in range(sample_num):
                if slot >= hits:
                    indices[b, m, slot] = indices[b, m, 0]
    return indices, counts


def ball_query_counted(
    run: Run, xyz: Array, center_xyz: Array, min_radius: float, max_radius: float, sample_num: int
) -> tuple[Array, Array]:
    xyz, center_xyz = common_type(xyz, center_xyz)
    radii = np.array([min_radius, max_radius], xyz.dtype)
    return run(first_hits, xyz, center_xyz, radii * radii, sample_num)


def ball_query(run: Run, xyz: Array, center_xyz: Array, **attrs: Any) -> Array:
    return ball_query_counted(run, xyz, center_xyz, **attrs)[0]


@interpreted
def stack_ball_query(
    xyz: Array,
    center_xyz: Array,
    xyz_batch_cnt: Array,
    center_xyz_batch_cnt: Array,
    min_radius: float,
    max_radius: float,
    sample_num: int,
) -> tuple[Array, Array]:
    xyz, center_xyz = common_type(xyz, center_xyz)
    radii_sq = np.square(np.array([min_radius, max_radius], xyz.dtype))
    indices = np.zeros((len(center_xyz), sample_num), np.int32)
    counts = np.zeros(len(center_xyz), np.int32)
    for points, centers in zip(scans(xyz_batch_cnt), scans(center_xyz_batch_cnt)):
        found = first_hits(xyz[None, points], center_xyz[None, centers], radii_sq, sample_num)
        (indices[centers],), (counts[centers],) = found
    indices[counts == 0, :1] = -1
    return indices, counts

"""Furthest-point sampling, from coordinates, from those and features, or from a distance matrix.

A point's gap is its distance to the nearest pick so far. The next pick has the widest gap.
"""

from __future__ import annotations

from math import inf, isfinite

import numpy as np
from mindspore.ops import kernel

from ms_ops.backends.hybrid._dsl import (
    Array,
    Run,
    allocate,
    common_type,
    interpreted,
    is_finite,
    is_number,
    output_tensor,
    squared_distance,
)
from ms_ops.backends.hybrid._scans import scans


@kernel
def pick_by_position(points_xyz: Array, num_points: int) -> Array:
    batch, points, _ = points_xyz.shape
    indices = output_tensor((batch, num_points), "int32")
    gaps = allocate((batch, points), points_xyz.dtype)
    usable = allocate((batch, points), "int32")
    for b in range(batch):
        for n in range(points):
            if is_finite(points_xyz[b, n]):
                usable[b, n], gaps[b, n] = 1, inf
        for slot in range(num_points):
            pick = _widest_gap(gaps[b], usable[b], points)
            indices[b, slot] = pick
            for n in range(points):
                if usable[b, n] == 1:
                    d2 = squared_distance(points_xyz[b, n], points_xyz[b, pick])
                    gaps[b, n] = min(gaps[b, n], d2)
    return indices


@kernel
def pick_by_row(points_xyz: Array, features: Array, num_points: int) -> Array:
    batch, channels, points = features.shape
    indices = output_tensor((batch, num_points), "int32")
    gaps = allocate((batch, points), points_xyz.dtype)
    usable = allocate((batch, points), "int32")
    for b in range(batch):
        for n in range(points):
            finite_channels = 0
            for c in range(channels):
                if isfinite(features[b, c, n]):
                    finite_channels = finite_channels + 1
            if is_finite(points_xyz[b, n]) and finite_channels == channels:
                usable[b, n], gaps[b, n] = 1, inf
        for slot in range(num_points):
            pick = _widest_gap(gaps[b], usable[b], points)
            indices[b, slot] = pick
            for n in range(points):
                if usable[b, n] == 1:
                    d2 = squared_distance(points_xyz[b, n], points_xyz[b, pick])
                    for c in range(channels):
                        difference = features[b, c, n] - features[b, c, pick]
                        d2 = d2 + difference * difference
                    gaps[b, n] = min(gaps[b, n], d2)
    return indices


@kernel
def pick_by_distance(points_dist: Array, num_points: int) -> Array:
    batch, points, _ = points_dist.shape
    indices = output_tensor((batch, num_points), "int32")
    gaps = allocate((batch, points), points_dist.dtype)
    usable = allocate((batch, points), "int32")
    for b in range(batch):
        for n in range(points):
            if is_number(points_dist[b, n, n]):
                usable[b, n], gaps[b, n] = 1, inf
        for slot in range(num_points):
            pick = _widest_gap(gaps[b], usable[b], points)
            indices[b, slot] = pick
            for n in range(points):
                distance = points_dist[b, pick, n]
                if distance < gaps[b, n] and is_number(distance):
                    gaps[b, n] = distance
    return indices


def _widest_gap(gaps: Array, usable: Array, points: int) -> int:
    """The first usable point with the widest gap, or 0 if none is usable."""
    best = 0
    for n in range(points):
        if usable[n] == 1 and (usable[best] == 0 or gaps[n] > gaps[best]):
            best = n
    return best


def furthest_point_sample(run: Run, points_xyz: Array, num_points: int) -> Array:
    return run(pick_by_position, points_xyz, num_points)


def furthest_point_sample_with_dist(run: Run, points_dist: Array, num_points: int) -> Array:
    return run(pick_by_distance, points_dist, num_points)


def furthest_point_sample_with_features(
    run: Run, points_xyz: Array, features: Array, num_points: int
) -> Array:
    return run(pick_by_row, *common_type(points_xyz, features), num_points)


@interpreted
def stack_farthest_point_sample(
    xyz: Array,
    xyz_batch_cnt: Array,
    per_scan: int,
    num_points: int,
    length: int,
    npoint: tuple[int, ...],
) -> Array:
    wanted = npoint if per_scan else [num_points] * len(xyz_batch_cnt)
    picks = []
    for scan, (points, count) in enumerate(zip(scans(xyz_batch_cnt), wanted)):
        if count and not xyz_batch_cnt[scan]:
            raise RuntimeError(
                "stack_farthest_point_sample: cannot pick from zero points: "
                f"xyz_batch_cnt[{scan}] is 0, but its npoint is {count}"
            )
        picks.append(points.start + pick_by_position(xyz[None, points], count)[0])
    return np.concatenate(picks)

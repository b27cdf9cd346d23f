"""The first points within a radius, among those in a window of voxels around each centre."""

from __future__ import annotations

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, common_type, interpreted, squared_distance


@interpreted
def voxel_query(
    xyz: Array,
    new_xyz: Array,
    new_coords: Array,
    point_indices: Array,
    max_range: tuple[int, int, int],
    radius: float,
    nsample: int,
) -> tuple[Array, Array]:
    xyz, new_xyz = common_type(xyz, new_xyz)
    radius_sq = np.square(xyz.dtype.type(radius))
    idx, empty = np.zeros((len(new_xyz), nsample), np.int32), np.ones(len(new_xyz), bool)
    for row, (batch, *voxel) in enumerate(new_coords.tolist()):
        window = [
            slice(max(at - reach, 0), max(at + reach + 1, 0))
            for at, reach in zip((batch, *voxel), (0, *max_range))
        ]
        cells = point_indices[tuple(window)].ravel()
        points = cells[cells >= 0]
        taken = points >= len(xyz)  # So that the walk stops at them, if it gets so far.
        distance_sq = squared_distance(xyz[points[~taken]].T, new_xyz[row])
        taken[~taken] = np.isfinite(distance_sq) & (distance_sq <= radius_sq)
        hits = points[taken][:nsample]
        wrong = hits[hits >= len(xyz)]
        if len(wrong):
            raise RuntimeError(
                f"voxel_query: point_indices holds {wrong[0]}, out of range for {len(xyz)} points"
            )
        if len(hits):
            idx[row], empty[row] = hits[0], False
            idx[row, : len(hits)] = hits
    return idx, empty

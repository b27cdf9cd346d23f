"""The graph that Point-GNN works on: vertices picked from a scan, and edges from all that is near.

It is built on NumPy arrays, so it could as well run in a dataset worker.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

import ms_ops

VOXEL_M, POINT_RADIUS_M, VERTEX_RADIUS_M = 0.4, 1.0, 4.0
_CENTRES_PER_QUERY = 256


class Edges(NamedTuple):
    """Sorted by target. Every vertex is the target of at least one: it lies in its own ball."""

    sources: np.ndarray
    targets: np.ndarray


def pick_vertices(xyz: np.ndarray) -> np.ndarray:
    """For each voxel that holds a point, the point nearest to the voxel's mean."""
    # The authors' grid has the lowest coordinates in the middle of its first voxel.
    extent = (*(xyz.min(axis=0) - VOXEL_M / 2), *(xyz.max(axis=0) + VOXEL_M))
    voxels = ms_ops.voxelization(xyz, (VOXEL_M,) * 3, extent, -1, -1)
    means, _ = ms_ops.dynamic_scatter(xyz, voxels, "mean")
    return xyz[ms_ops.knn(1, xyz[None], means[None]).ravel()]


def connect(sources: np.ndarray, targets: np.ndarray, radius: float) -> Edges:
    """An edge for every source within `radius` of a target, however many there are."""
    found, counts, slots = [], [], 256
    for start in range(0, len(targets), _CENTRES_PER_QUERY):
        centres = targets[None, start : start + _CENTRES_PER_QUERY]
        while True:
            (hits,), (count,) = ms_ops.ball_query(
                0, radius, slots, sources[None], centres, return_counts=True
            )
            if count.max() < slots:  # A full ball may have had more.
                break
            slots *= 2
        found.append(hits[np.arange(slots) < count[:, None]])
        counts.append(count)
    every_target = np.arange(len(targets), dtype=np.int32)
    return Edges(np.concatenate(found), np.repeat(every_target, np.concatenate(counts)))

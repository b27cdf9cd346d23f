"""Plain loops, compiled and threaded by numba: what a user writes where no library helps."""

from __future__ import annotations

from functools import partial
from typing import Any

import numba
import numpy as np
from numba import njit, prange

from benchmarks.job import Calls, Job
from benchmarks.libraries import numba_attention, numba_bev, numba_voxels

VERSION = numba.__version__


def calls(job: Job) -> Calls:
    a = job.args
    if job.op in ("voxelization", "dynamic_scatter", "voxel_query"):
        call = getattr(numba_voxels, job.op)(a)
    elif job.op in ("bev_pool", "bev_pool_v2"):
        call = getattr(numba_bev, job.op)(a)
    elif "xyz_batch_cnt" in a:
        call = numba_voxels.stacked_ball_query(a)
    elif job.op == "roiaware_pool3d":
        call = partial(
            _pool, a["rois"], a["pts"], a["pts_feature"], a["out_size"], a["mode"] == "avg"
        )
    elif job.op == "multi_scale_deformable_attn":
        call = partial(numba_attention.attend, *a.values())
    elif job.op == "roipoint_pool3d":
        call = partial(_roipoint, a["points"][0], a["point_features"][0], a["boxes3d"][0], 512)
    elif job.op == "ball_query":
        call = partial(
            _ball_query,
            a["xyz"][0],
            a["center_xyz"][0],
            np.float32(a["max_radius"]),
            a["sample_num"],
        )
    else:
        call = partial(_first_box, a["points"][0], a["boxes"][0])
    call()  # Compiles, which is not the operator's memory.
    return [call]


@njit(inline="always")
def _local(points: Any, p: int, boxes: Any, b: int, cos: float, sin: float) -> Any:
    """Whether a point is in a box, and where."""
    x, y, z = points[p, 0] - boxes[b, 0], points[p, 1] - boxes[b, 1], points[p, 2] - boxes[b, 2]
    along, across = x * cos + y * sin, y * cos - x * sin
    inside = (
        2 * abs(along) < boxes[b, 3] and 2 * abs(across) < boxes[b, 4] and 0 <= z <= boxes[b, 5]
    )
    return inside, along, across, z


@njit(parallel=True)
def _pool(boxes: Any, points: Any, features: Any, side: int, average: bool) -> Any:
    pooled = np.zeros((len(boxes), side, side, side, features.shape[1]), np.float32)
    for b in prange(len(boxes)):
        cos, sin = np.cos(boxes[b, 6]), np.sin(boxes[b, 6])
        counts = np.zeros((side, side, side), np.int32)
        for p in range(len(points)):
            inside, x, y, z = _local(points, p, boxes, b, cos, sin)
            if not inside:
                continue
            i = min(int((x / boxes[b, 3] + 0.5) * side), side - 1)
            j = min(int((y / boxes[b, 4] + 0.5) * side), side - 1)
            k = min(int(z / boxes[b, 5] * side), side - 1)
            if counts[i, j, k] == 127:
                continue
            counts[i, j, k] += 1
            for c in range(features.shape[1]):
                if average:
                    pooled[b, i, j, k, c] += (features[p, c] - pooled[b, i, j, k, c]) / counts[
                        i, j, k
                    ]
                elif counts[i, j, k] == 1 or features[p, c] > pooled[b, i, j, k, c]:
                    pooled[b, i, j, k, c] = features[p, c]
    return pooled


@njit(parallel=True)
def _roipoint(points: Any, features: Any, boxes: Any, count: int) -> Any:
    pooled = np.zeros((len(boxes), count, 3 + features.shape[1]), np.float32)
    for b in prange(len(boxes)):
        cos, sin, found = np.cos(boxes[b, 6]), np.sin(boxes[b, 6]), 0
        for p in range(len(points)):
            if _local(points, p, boxes, b, cos, sin)[0]:
                pooled[b, found, :3], pooled[b, found, 3:] = points[p], features[p]
                found += 1
                if found == count:
                    break
        for slot in range(found, count if found else 0):
            for c in range(pooled.shape[2]):
                pooled[b, slot, c] = pooled[b, slot - found, c]
    return pooled


@njit(parallel=True)
def _first_box(points: Any, boxes: Any) -> Any:
    found = np.full(len(points), -1, np.int32)
    cos, sin = np.cos(boxes[:, 6]), np.sin(boxes[:, 6])
    for p in prange(len(points)):
        for b in range(len(boxes)):
            if _local(points, p, boxes, b, cos[b], sin[b])[0]:
                found[p] = b
                break
    return found


@njit(parallel=True)
def _ball_query(points: Any, centres: Any, radius: float, count: int) -> Any:
    picks = np.zeros((len(centres), count), np.int32)
    for c in prange(len(centres)):
        found, cx, cy, cz = 0, centres[c, 0], centres[c, 1], centres[c, 2]
        for p in range(len(points)):
            x, y, z = points[p, 0] - cx, points[p, 1] - cy, points[p, 2] - cz
            if x * x + y * y + z * z < radius * radius:
                picks[c, found] = p
                found += 1
                if found == count:
                    break
        picks[c, found:] = picks[c, 0]
    return picks

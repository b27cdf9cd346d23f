"""Pooling the points of each box into voxels.

Box by box, `_fill_voxels` gives each point its voxel, and `_find_winners` each voxel and channel
the point with the largest feature. A box's voxels are numbered along one axis.
"""

from __future__ import annotations

from math import prod
from typing import Any

from mindspore.ops import kernel
from numpy import int32

from ms_ops.backends.hybrid._dsl import (
    Array,
    Run,
    allocate,
    common_type,
    float64,
    is_number,
    output_tensor,
)
from ms_ops.backends.hybrid._frame import (
    FRAME_SIZE,
    HALF_X,
    HALF_Y,
    is_inside,
    is_solid,
    set_frame,
    to_frame,
)
from ms_ops.backends.hybrid._overlap import DX

MAX, AVG = range(2)


@kernel
def pool(
    rois: Array,
    pts: Array,
    features: Array,
    nx: int,
    ny: int,
    nz: int,
    limit: int,
    mode: int,
    z_center: int,
) -> Array:
    boxes, voxels = len(rois), nx * ny * nz
    points, channels = features.shape
    pooled = output_tensor((boxes, voxels, channels), features.dtype)
    frame = allocate((FRAME_SIZE + 3,), rois.dtype)
    voxel_of = allocate((points,), "int32")
    counts = allocate((voxels,), "int32")
    winners = allocate((voxels, channels), "int32")
    for r in range(boxes):
        _fill_voxels(voxel_of, counts, frame, rois[r], pts, nx, ny, nz, limit, z_center)
        if mode == MAX:
            _find_winners(winners, voxel_of, features, voxels)
        for n in range(points):
            voxel = voxel_of[n]
            if voxel >= 0:
                for c in range(channels):
                    if mode == AVG:
                        pooled[r, voxel, c] += features[n, c]
                    elif winners[voxel, c] == n:
                        pooled[r, voxel, c] = features[n, c]
        if mode == AVG:
            for v in range(voxels):
                if counts[v] > 1:
                    for c in range(channels):
                        pooled[r, v, c] /= float64(counts[v])
    return pooled


@kernel
def pool_grad(
    rois: Array,
    pts: Array,
    features: Array,
    grad: Array,
    nx: int,
    ny: int,
    nz: int,
    limit: int,
    mode: int,
    z_center: int,
) -> Array:
    boxes, voxels, channels = grad.shape
    points = len(pts)
    grad_features = output_tensor(features.shape, features.dtype)
    frame = allocate((FRAME_SIZE + 3,), rois.dtype)
    voxel_of = allocate((points,), "int32")
    counts = allocate((voxels,), "int32")
    winners = allocate((voxels, channels), "int32")
    for r in range(boxes):
        _fill_voxels(voxel_of, counts, frame, rois[r], pts, nx, ny, nz, limit, z_center)
        if mode == MAX:
            _find_winners(winners, voxel_of, features, voxels)
        for n in range(points):
            voxel = voxel_of[n]
            if voxel >= 0:
                for c in range(channels):
                    if mode == AVG:
                        grad_features[n, c] += float64(grad[r, voxel, c]) / float64(counts[voxel])
                    elif winners[voxel, c] == n:
                        grad_features[n, c] += grad[r, voxel, c]
    return grad_features


@kernel
def list_points(
    rois: Array,
    pts: Array,
    features: Array,
    nx: int,
    ny: int,
    nz: int,
    limit: int,
    mode: int,
    z_center: int,
) -> tuple[Array, Array]:
    boxes, voxels = len(rois), nx * ny * nz
    points, channels = features.shape
    argmax = output_tensor((boxes, voxels, channels), "int32")
    lists = output_tensor((boxes, voxels, 1 + limit), "int32")
    frame = allocate((FRAME_SIZE + 3,), rois.dtype)
    voxel_of = allocate((points,), "int32")
    counts = allocate((voxels,), "int32")
    for r in range(boxes):
        _fill_voxels(voxel_of, counts, frame, rois[r], pts, nx, ny, nz, limit, z_center)
        if mode == MAX:
            _find_winners(argmax[r], voxel_of, features, voxels)
        else:
            _clear_winners(argmax[r], voxels, channels)
        for n in range(points):
            voxel = voxel_of[n]
            if voxel >= 0:
                slot = lists[r, voxel, 0] + 1
                lists[r, voxel, 0], lists[r, voxel, slot] = slot, n
    return argmax, lists


def _fill_voxels(
    voxel_of: Array,
    counts: Array,
    frame: Array,
    box: Array,
    pts: Array,
    nx: int,
    ny: int,
    nz: int,
    limit: int,
    z_center: int,
) -> None:
    """A point outside the box, or past the first `limit` of its voxel, gets voxel -1."""
    for v in range(nx * ny * nz):
        counts[v] = 0
    for n in range(pts.shape[0]):
        voxel_of[n] = -1
    if is_solid(box):
        set_frame(frame, box, z_center)
        # A voxel's three sides follow the frame.
        frame[FRAME_SIZE] = float64(box[DX]) / float64(nx)
        frame[FRAME_SIZE + 1] = float64(box[DX + 1]) / float64(ny)
        frame[FRAME_SIZE + 2] = float64(box[DX + 2]) / float64(nz)
        for n in range(pts.shape[0]):
            along, across, up = to_frame(pts[n], box, frame)
            if is_inside(along, across, up, box, frame):
                x = _cell((along + frame[HALF_X]) / frame[FRAME_SIZE], nx)
                y = _cell((across + frame[HALF_Y]) / frame[FRAME_SIZE + 1], ny)
                z = _cell(up / frame[FRAME_SIZE + 2], nz)
                voxel = (x * ny + y) * nz + z
                if counts[voxel] < limit:
                    counts[voxel] += 1
                    voxel_of[n] = voxel


def _cell(position: Any, cells: int) -> Any:
    """The top face belongs to the last cell. A side that underflows to 0 can give NaN."""
    cell = int32(0)
    if is_number(position):
        cell = int32(min(float64(position), float64(cells - 1)))
    return cell


def _clear_winners(winners: Array, voxels: int, channels: int) -> None:
    for v in range(voxels):
        for c in range(channels):
            winners[v, c] = -1


def _find_winners(winners: Array, voxel_of: Array, features: Array, voxels: int) -> None:
    """NaN never wins, and strict > keeps the lowest index on ties."""
    _clear_winners(winners, voxels, features.shape[1])
    for n in range(features.shape[0]):
        voxel = voxel_of[n]
        if voxel >= 0:
            for c in range(features.shape[1]):
                if is_number(features[n, c]):
                    best = winners[voxel, c]
                    if best < 0 or features[n, c] > features[max(best, 0), c]:
                        winners[voxel, c] = n


def _settings(
    out_x: int, out_y: int, out_z: int, max_pts_per_voxel: int, mode: int, z_center: int
) -> tuple[int, ...]:
    """A voxel's list spends its first slot on the count."""
    return out_x, out_y, out_z, max_pts_per_voxel - 1, mode, z_center


def roiaware_pool3d(run: Run, rois: Array, pts: Array, features: Array, **attrs: int) -> Array:
    return run(pool, *common_type(rois, pts), features, *_settings(**attrs))


def roiaware_pool3d_grad(
    run: Run, rois: Array, pts: Array, features: Array, grad: Array, **attrs: int
) -> Array:
    grad = grad.reshape(len(rois), prod(grad.shape[1:-1]), features.shape[1])
    return run(pool_grad, *common_type(rois, pts), features, grad, *_settings(**attrs))


def roiaware_pool3d_indices(
    run: Run, rois: Array, pts: Array, features: Array, **attrs: int
) -> tuple[Array, Array]:
    return run(list_points, *common_type(rois, pts), features, *_settings(**attrs))

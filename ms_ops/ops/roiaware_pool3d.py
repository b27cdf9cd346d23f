"""Pooling the points of each box into voxels."""

from __future__ import annotations

from collections.abc import Sequence

from ms_ops.dispatch import call
from ms_ops.tensors import Array


def roiaware_pool3d(
    rois: Array,
    pts: Array,
    pts_feature: Array,
    out_size: int | Sequence[int],
    max_pts_per_voxel: int = 128,
    mode: str | int = "max",
    *,
    z_origin: str = "bottom",
    return_indices: bool = False,
) -> Array | tuple[Array, Array, Array]:
    """Pools `pts_feature[N, C]` over the voxels of `rois[R, 7]` into `[R, X, Y, Z, C]`."""
    tensors = (rois, pts, pts_feature)
    settings = (out_size, max_pts_per_voxel, mode, z_origin)
    if not return_indices:
        return call("roiaware_pool3d", tensors, settings + (False,))
    argmax, pts_idx_of_voxels = call("roiaware_pool3d", tensors, settings + (return_indices,))
    return call("roiaware_pool3d", tensors, settings + (False,)), argmax, pts_idx_of_voxels

import numpy as np

from tests.oracles.points_in_boxes import locate


def _members(rois, pts, out_size, max_pts_per_voxel, z_origin, real):
    """The points that count, by (box, x, y, z)."""
    sides = np.broadcast_to(out_size, 3).astype(real)
    members = {}
    for roi, box in enumerate(rois):
        inside, local = locate(pts, box, z_origin, real)
        cells = np.nan_to_num(local[inside] / (box[3:6].astype(real) / sides))
        for point, cell in zip(np.flatnonzero(inside), np.minimum(cells, sides - 1).astype(int)):
            members.setdefault((roi, *cell), []).append(point)
    limit = max_pts_per_voxel - 1
    return {voxel: np.array(points[:limit]) for voxel, points in members.items() if limit}


def _winners(pts_feature, points):
    """For each channel the first point with the largest value that is not NaN, or -1."""
    values = pts_feature[points]
    is_best = values == np.fmax.reduce(values, axis=0)
    return np.where(is_best.any(axis=0), points[is_best.argmax(axis=0)], -1)


def roiaware_pool3d(
    rois,
    pts,
    pts_feature,
    out_size,
    max_pts_per_voxel=128,
    mode="max",
    *,
    z_origin="bottom",
    return_indices=False,
    real=np.float64,
):
    voxels, channels = (len(rois), *np.broadcast_to(out_size, 3)), np.arange(pts_feature.shape[1])
    pooled = np.zeros((*voxels, len(channels)))
    argmax = np.full(pooled.shape, -1, np.int32)
    lists = np.zeros((*voxels, max_pts_per_voxel), np.int32)
    for voxel, points in _members(rois, pts, out_size, max_pts_per_voxel, z_origin, real).items():
        lists[voxel][: len(points) + 1] = [len(points), *points]
        if mode in ("avg", 1):
            pooled[voxel] = pts_feature[points].mean(axis=0)
        else:
            argmax[voxel] = winners = _winners(pts_feature, points)
            pooled[voxel] = np.where(winners >= 0, pts_feature[winners, channels], 0)
    return (pooled, argmax, lists) if return_indices else pooled


def roiaware_pool3d_grad(
    grad,
    rois,
    pts,
    pts_feature,
    out_size,
    max_pts_per_voxel=128,
    mode="max",
    *,
    z_origin="bottom",
    return_indices=False,
    real=np.float64,
):
    result = np.zeros(pts_feature.shape)
    for voxel, points in _members(rois, pts, out_size, max_pts_per_voxel, z_origin, real).items():
        if mode in ("avg", 1):
            result[points] += grad[voxel] / len(points)
        else:
            winners = _winners(pts_feature, points)
            channels = np.flatnonzero(winners >= 0)
            result[winners[channels], channels] += grad[voxel][channels]
    return (result,)

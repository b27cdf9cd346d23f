import numpy as np


def _voxels(coors):
    """Each voxel's coordinates and rows, in the order of Python's tuples."""
    members = {}
    for row, cell in enumerate(coors.tolist()):
        if min(cell) >= 0:
            members.setdefault(tuple(cell), []).append(row)
    return sorted(members.items())


def _winner(column, rows):
    """Python's `max` keeps the first of equals."""
    return max((row for row in rows if not np.isnan(column[row])), key=column.item, default=None)


def dynamic_scatter(feats, coors, reduce_type="max", return_inverse=False):
    voxels = _voxels(coors)
    reduced = np.zeros((len(voxels), feats.shape[1]))
    inverse = np.full(len(feats), -1)
    for voxel, (_, rows) in enumerate(voxels):
        inverse[rows] = voxel
        if reduce_type == "max":
            reduced[voxel] = np.where(np.isnan(feats[rows]), -np.inf, feats[rows]).max(axis=0)
        else:
            reduced[voxel] = getattr(np, reduce_type)(feats[rows], axis=0)
    cells = np.array([cell for cell, _ in voxels], coors.dtype).reshape(-1, coors.shape[1])
    return (reduced, cells, inverse) if return_inverse else (reduced, cells)


def dynamic_scatter_grad(grad, feats, coors, reduce_type="max", return_inverse=False):
    result = np.zeros(feats.shape)
    for arriving, (_, rows) in zip(grad, _voxels(coors), strict=True):
        if reduce_type != "max":
            result[rows] = arriving / (len(rows) if reduce_type == "mean" else 1)
            continue
        for channel, column in enumerate(feats.T):
            if (row := _winner(column, rows)) is not None:
                result[row, channel] = arriving[channel]
    return result

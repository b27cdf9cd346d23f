import math

import numpy as np


def _cell(point, voxel_size, coors_range):
    """z, y and x, or None off the grid. Every step rounds to float32."""
    cell = []
    for axis in (2, 1, 0):
        value, size = np.float32(point[axis]), np.float32(voxel_size[axis])
        low, high = np.float32(coors_range[axis]), np.float32(coors_range[axis + 3])
        side = int(float((high - low) / size) + 0.5)
        place = float((value - low) / size)
        if not 0 <= place < side:
            return None
        cell.append(math.floor(place))
    return tuple(cell)


def voxelization(
    points, voxel_size, coors_range, max_points=35, max_voxels=20000, deterministic=True
):
    with np.errstate(over="ignore"):
        cells = [_cell(point, voxel_size, coors_range) for point in points]
    if -1 in (max_points, max_voxels):
        return np.array([cell or (-1, -1, -1) for cell in cells], int).reshape(-1, 3)
    members = {}
    for point, cell in zip(points, cells):
        if cell is not None and (cell in members or len(members) < max_voxels):
            members.setdefault(cell, []).append(point)
    voxels = np.zeros((len(members), max_points, points.shape[1]))
    for voxel, held in zip(voxels, members.values()):
        voxel[: len(held)] = held[:max_points]
    sizes = [min(len(held), max_points) for held in members.values()]
    return voxels, np.array(list(members), int).reshape(-1, 3), np.array(sizes, int)


def voxelization_padded(points, voxel_size, coors_range, max_points, max_voxels):
    found = voxelization(points, voxel_size, coors_range, max_points, max_voxels)
    count = len(found[0])
    padded = [
        np.concatenate([rows, np.full((max_voxels - count, *rows.shape[1:]), spare)])
        for rows, spare in zip(found, (0, -1, 0))
    ]
    return (*padded, np.array(count))

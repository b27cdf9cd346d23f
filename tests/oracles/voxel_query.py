import numpy as np


def voxel_query(max_range, radius, nsample, xyz, new_xyz, new_coords, point_indices, *, real):
    """Tests each occupied voxel for each centre. `argwhere` lists them in the walk's order."""
    voxels = np.argwhere(point_indices >= 0)
    points = point_indices[tuple(voxels.T)]
    reach = [0, *np.broadcast_to(max_range, 3)]
    idx = np.zeros((len(new_xyz), nsample), np.int32)
    empty = np.zeros(len(new_xyz), bool)
    for row, centre in enumerate(new_xyz.astype(real)):
        inside = points[(np.abs(voxels - new_coords[row].astype(float)) <= reach).all(axis=1)]
        x, y, z = np.square(xyz[inside].astype(real) - centre).T
        square = x + y + z
        hits = inside[(square <= real(radius) * real(radius)) & (square < np.inf)].tolist()
        empty[row] = not hits
        idx[row] = (hits + (hits[:1] or [0]) * nsample)[:nsample]
    return idx, empty

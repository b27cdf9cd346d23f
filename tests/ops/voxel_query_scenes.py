"""Grids for `voxel_query`, larger than its samples."""

import numpy as np


def occupied_grid(shape, share, centres, dtype="int32"):
    """Its tensors: a point in `share` of the unit voxels, and centres on and around the grid."""
    rng = np.random.default_rng(0)
    voxels = rng.permutation(np.argwhere(rng.random(shape) < share))
    grid = np.full(shape, -1, dtype)
    grid[tuple(voxels.T)] = np.arange(len(voxels))
    coords = rng.integers((0, -1, -1, -1), np.add(shape, (0, 1, 1, 1)), (centres, 4), dtype)
    xyz, new_xyz = (
        (each[:, :0:-1] + rng.random((len(each), 3))).astype(np.float32)
        for each in (voxels, coords)
    )
    return {"xyz": xyz, "new_xyz": new_xyz, "new_coords": coords, "point_indices": grid}

import numpy as np

from tests.oracles._distances import squared_distances
from tests.oracles._stacks import rows_of_each_scan


def ball_query(min_radius, max_radius, sample_num, xyz, center_xyz, real, return_counts=False):
    inner, outer = np.square(np.array([min_radius, max_radius]).astype(real))
    indices = np.zeros((*center_xyz.shape[:2], sample_num), np.int32)
    counts = np.zeros(center_xyz.shape[:2], np.int32)
    for at in np.ndindex(center_xyz.shape[:2]):
        squares = squared_distances(xyz[at[0]], center_xyz[at], real)
        hits = np.flatnonzero((squares == 0) | (inner <= squares) & (squares < outer))[:sample_num]
        counts[at] = len(hits)
        if len(hits):
            indices[at] = hits[0]
            indices[at][: len(hits)] = hits
    return (indices, counts) if return_counts else indices


def stack_ball_query(
    xyz,
    center_xyz,
    xyz_batch_cnt,
    center_xyz_batch_cnt,
    sample_num,
    return_counts=False,
    *,
    real,
    **radii,
):
    indices = np.zeros((len(center_xyz), sample_num), np.int32)
    counts = np.zeros(len(center_xyz), np.int32)
    for points, centers in zip(*map(rows_of_each_scan, (xyz_batch_cnt, center_xyz_batch_cnt))):
        scan = {"xyz": xyz[None, points], "center_xyz": center_xyz[None, centers]}
        found = ball_query(**radii, **scan, sample_num=sample_num, real=real, return_counts=True)
        indices[centers], counts[centers] = found[0][0], found[1][0]
    if sample_num:
        indices[:, 0] -= counts == 0
    return (indices, counts) if return_counts else indices

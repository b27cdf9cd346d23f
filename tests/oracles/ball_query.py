import numpy as np

from tests.oracles._distances import squared_distances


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

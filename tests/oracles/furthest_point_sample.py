import numpy as np

from tests.oracles._distances import is_finite, squared_distances
from tests.oracles._stacks import rows_of_each_scan


def furthest_point_sample(points_xyz, num_points, real):
    picks = np.zeros((len(points_xyz), num_points), np.int32)
    for cloud, row in zip(points_xyz, picks):
        usable = np.flatnonzero(is_finite(cloud))
        points = cloud[usable].astype(real)
        _pick(row, usable, lambda at, points=points: squared_distances(points, points[at], real))
    return picks


def stack_farthest_point_sample(xyz, xyz_batch_cnt, npoint, real):
    picks = []
    for rows, count in zip(
        rows_of_each_scan(xyz_batch_cnt), np.broadcast_to(npoint, len(xyz_batch_cnt))
    ):
        picks.extend(rows[furthest_point_sample(xyz[None, rows], count, real)[0]])
    return np.array(picks, np.int32)


def furthest_point_sample_with_dist(points_dist, num_points):
    picks = np.zeros((len(points_dist), num_points), np.int32)
    for matrix, row in zip(points_dist, picks):
        usable = np.flatnonzero(~np.isnan(np.diagonal(matrix)))
        _pick(row, usable, matrix[np.ix_(usable, usable)].__getitem__)
    return picks


def furthest_point_sample_with_features(points_xyz, features, num_points, real):
    picks = np.zeros((len(points_xyz), num_points), np.int32)
    for joined, row in zip(np.concatenate([points_xyz, features.swapaxes(1, 2)], 2), picks):
        usable = np.flatnonzero(is_finite(joined))
        rows = joined[usable].astype(real)
        # Unlike `sum`, `cumsum` adds strictly from left to right.
        _pick(row, usable, lambda at, rows=rows: np.square(rows - rows[at]).cumsum(1)[:, -1])
    return picks


def _pick(row, usable, distances_from):
    gaps = np.full(len(usable), np.inf)
    for slot in range(len(row) if len(usable) else 0):
        furthest = np.argmax(gaps)
        row[slot] = usable[furthest]
        gaps = np.fmin(gaps, distances_from(furthest))

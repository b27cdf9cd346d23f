import numpy as np

from tests.oracles._distances import is_finite, squared_distances
from tests.oracles._stacks import rows_of_each_scan


def knn(k, xyz, center_xyz=None, transposed=False, *, real):
    centers = xyz if center_xyz is None else center_xyz
    if transposed:
        xyz, centers = xyz.swapaxes(1, 2), centers.swapaxes(1, 2)
    return _nearest(k, xyz, centers, real)[1].swapaxes(1, 2)


def three_nn(target, source, real):
    squares, indices = _nearest(3, source, target, real)
    return np.sqrt(squares), indices


def stack_three_nn(unknown, unknown_batch_cnt, known, known_batch_cnt, real):
    distance, indices = np.zeros(unknown.shape, real), np.zeros(unknown.shape, np.int32)
    for targets, sources in zip(*map(rows_of_each_scan, (unknown_batch_cnt, known_batch_cnt))):
        found, local = three_nn(unknown[None, targets], known[None, sources], real)
        distance[targets], indices[targets] = found[0], sources[local[0]]
    return distance, indices


def _nearest(k, points, centers, real):
    squares = np.full((*centers.shape[:2], k), np.inf, real)
    indices = np.zeros(squares.shape, np.int32)
    for batch, cloud in enumerate(points):
        usable = np.flatnonzero(is_finite(cloud))
        candidates = cloud[usable].astype(real)
        for center in np.flatnonzero(is_finite(centers[batch])):
            found = squared_distances(candidates, centers[batch, center], real)
            order = np.argsort(found, kind="stable")[:k]
            squares[batch, center, : len(order)] = found[order]
            indices[batch, center, : len(order)] = usable[order]
    return squares, indices

import numpy as np


def squared_distances(points, center, real):
    """From `points[N, 3]` to `center[3]`, rounded to `real` after every operation."""
    dx, dy, dz = (points.astype(real) - center.astype(real)).T
    return (dx * dx + dy * dy) + dz * dz


def is_finite(points):
    return np.isfinite(points).all(axis=-1)

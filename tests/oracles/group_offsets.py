import numpy as np

from tests.oracles.group_points import group_points, group_points_grad


def group_offsets(points, centers, indices, features, divisor):
    offsets = group_points(points.swapaxes(1, 2), indices) - centers.swapaxes(1, 2)[..., None]
    gathered = [] if features is None else [group_points(features, indices)]
    return np.concatenate([offsets / divisor, *gathered], 1)


def group_offsets_grad(grad, points, centers, indices, features, divisor):
    (to_points,) = group_points_grad(grad[:, :3] / divisor, points.swapaxes(1, 2), indices)
    to_centers = -np.einsum("bamk->bma", grad[:, :3]) / divisor
    to_features = () if features is None else group_points_grad(grad[:, 3:], features, indices)
    return to_points.swapaxes(1, 2), to_centers, *to_features

import numpy as np


def group_points(features, indices, *, channels_last=False):
    rows = features if channels_last else np.moveaxis(features, 1, -1)
    grouped = np.zeros((*indices.shape, rows.shape[-1]))
    for at in np.ndindex(indices.shape):
        if indices[at] != -1:
            grouped[at] = rows[at[0], indices[at]]
    return grouped if channels_last else np.moveaxis(grouped, -1, 1)


def group_points_grad(grad, features, indices, *, channels_last=False):
    result = np.zeros(features.shape)
    rows = result if channels_last else np.moveaxis(result, 1, -1)
    picked = grad if channels_last else np.moveaxis(grad, 1, -1)
    for at in np.ndindex(indices.shape):
        if indices[at] != -1:
            rows[at[0], indices[at]] += picked[at]
    return (result,)


gather_points = group_points
gather_points_grad = group_points_grad

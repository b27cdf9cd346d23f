import numpy as np


def _picks(indices):
    """Where the indices are not padding, and the batch item and point of each such place."""
    real = indices != -1
    return real, (np.nonzero(real)[0], indices[real])


def group_points(features, indices, *, channels_last=False):
    rows = features if channels_last else np.moveaxis(features, 1, -1)
    grouped = np.zeros((*indices.shape, rows.shape[-1]))
    real, picks = _picks(indices)
    grouped[real] = rows[picks]
    return grouped if channels_last else np.moveaxis(grouped, -1, 1)


def group_points_grad(grad, features, indices, *, channels_last=False):
    result = np.zeros(features.shape)
    rows = result if channels_last else np.moveaxis(result, 1, -1)
    picked = grad if channels_last else np.moveaxis(grad, 1, -1)
    real, picks = _picks(indices)
    np.add.at(rows, picks, picked[real])
    return (result,)


gather_points = group_points
gather_points_grad = group_points_grad

import numpy as np

from tests.oracles._stacks import rows_of_each_scan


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


def _stacked_picks(indices, features_batch_cnt, indices_batch_cnt):
    """Each group and slot that reads a row of the features, with that row."""
    for rows, groups in zip(*map(rows_of_each_scan, (features_batch_cnt, indices_batch_cnt))):
        for group in groups if len(rows) else ():
            slots = np.flatnonzero(indices[group] != -1)
            yield group, slots, rows[indices[group, slots]]


def stack_group_points(features, indices, **counts):
    grouped = np.zeros((len(indices), features.shape[1], indices.shape[1]))
    for group, slots, rows in _stacked_picks(indices, **counts):
        grouped[group, :, slots] = features[rows]
    return grouped


def stack_group_points_grad(grad, features, indices, **counts):
    result = np.zeros(features.shape)
    for group, slots, rows in _stacked_picks(indices, **counts):
        np.add.at(result, rows, grad[group, :, slots])
    return (result,)

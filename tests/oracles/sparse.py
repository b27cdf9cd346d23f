import itertools

import numpy as np


def _windows(spatial_shape, kernel_size, stride, padding, dilation):
    """The output's shape, the strides, and each offset's step from a window's origin."""
    settings = (kernel_size, stride, padding, dilation)
    k, s, p, d = (np.broadcast_to(each, len(spatial_shape)) for each in settings)
    steps = np.array(list(itertools.product(*map(range, k)))) * d - p
    out_shape = (np.array(spatial_shape) + 2 * p - d * (k - 1) - 1) // s + 1
    return out_shape, s, steps


def sparse_sites(indices, spatial_shape, batch_size, kernel_size, stride, padding, dilation):
    out_shape, strides, steps = _windows(spatial_shape, kernel_size, stride, padding, dilation)
    found = set()
    for batch, *cell in indices.tolist():
        for origin in ((cell - steps) / strides).tolist():
            if all(x.is_integer() and 0 <= x < side for x, side in zip(origin, out_shape)):
                found.add((batch, *map(int, origin)))
    return np.array(sorted(found), int).reshape(-1, indices.shape[1])


def sparse_rules(indices, sites, spatial_shape, batch_size, kernel_size, stride, padding, dilation):
    _, strides, steps = _windows(spatial_shape, kernel_size, stride, padding, dilation)
    rows = {tuple(site): row for row, site in enumerate(indices.tolist())}
    sources, targets = (np.full((len(steps), len(each)), -1) for each in (sites, indices))
    for output, (batch, *cell) in enumerate(sites.tolist()):
        for offset, read in enumerate((cell * strides + steps).tolist()):
            if (row := rows.get((batch, *read))) is not None:
                sources[offset, output], targets[offset, row] = row, output
    return sources, targets


def submanifold_rules(indices, spatial_shape, batch_size, kernel_size, dilation):
    padding = np.array(kernel_size) // 2 * dilation
    window = (kernel_size, 1, padding, dilation)
    return sparse_rules(indices, indices, spatial_shape, batch_size, *window)[0]


def _pairs(sources):
    return [(k, m, sources[k, m]) for k, m in np.argwhere(sources >= 0)]


def sparse_conv(features, weight, bias, sources, **unused):
    matrices = weight.reshape(len(weight), len(sources), -1)
    result = np.zeros((sources.shape[1], len(weight))) + (0 if bias is None else bias)
    for k, m, n in _pairs(sources):
        result[m] += matrices[:, k] @ features[n]
    return result


def sparse_conv_grad(grad, features, weight, bias, sources, **unused):
    matrices = weight.reshape(len(weight), len(sources), -1)
    to_features, to_matrices = np.zeros(features.shape), np.zeros(matrices.shape)
    for k, m, n in _pairs(sources):
        to_features[n] += grad[m] @ matrices[:, k]
        to_matrices[:, k] += np.outer(grad[m], features[n])
    found = to_features, to_matrices.reshape(weight.shape)
    return found if bias is None else (*found, grad.sum(axis=0))


def _winners(features, sources):
    """Python's `max` keeps the first of equals."""
    for m, window in enumerate(sources.T):
        for c, column in enumerate(features.T):
            rows = [n for n in sorted(window) if n >= 0 and not np.isnan(column[n])]
            if rows:
                yield m, c, max(rows, key=column.item)


def sparse_max_pool(features, sources, targets):
    result = np.full((sources.shape[1], features.shape[1]), -np.inf)
    for m, c, n in _winners(features, sources):
        result[m, c] = features[n, c]
    return result


def sparse_max_pool_grad(grad, features, sources, targets):
    result = np.zeros(features.shape)
    for m, c, n in _winners(features, sources):
        result[n, c] += grad[m, c]
    return result


def _moments(features, mean, variance, training):
    if not training or not len(features):
        return mean, variance
    centre = features.sum(axis=0) / len(features)
    return centre, ((features - centre) ** 2).sum(axis=0) / len(features)


def sparse_batch_norm(
    features, gamma, beta, mean, variance, residual, eps, momentum, training, relu
):
    centre, spread = _moments(features, mean, variance, training)
    result = gamma * ((features - centre) / np.sqrt(spread + eps)) + beta
    result = result if residual is None else result + residual
    if training and len(features):
        unbiased = spread * len(features) / (len(features) - 1) if len(features) > 1 else spread
        mean = mean * momentum + centre * (1 - momentum)
        variance = variance * momentum + unbiased * (1 - momentum)
    return np.where(result < 0, 0, result) if relu else result, mean, variance


def sparse_batch_norm_grad(grad, **args):
    """By the chain rule through the variance and the mean, as Ioffe and Szegedy give it."""
    features, gamma, rows = args["features"], args["gamma"], len(grad)
    if args["relu"]:
        grad = np.where(sparse_batch_norm(**args)[0] > 0, grad, 0)
    centre, spread = _moments(features, args["mean"], args["variance"], args["training"])
    offsets, deviation = features - centre, np.sqrt(spread + args["eps"])
    to_features = grad / deviation
    if args["training"] and rows:
        to_spread = -0.5 * (grad * offsets).sum(axis=0) / deviation**3
        to_features = to_features + (to_spread * 2 * offsets - to_features.sum(axis=0)) / rows
    found = gamma * to_features, (grad * offsets / deviation).sum(axis=0), grad.sum(axis=0)
    return found if args["residual"] is None else (*found, grad)


def sparse_to_dense(features, indices, spatial_shape, batch_size, channels_first):
    result = np.zeros((batch_size, *spatial_shape, features.shape[1]))
    for row, site in zip(features, indices):
        result[tuple(site)] = row
    return np.moveaxis(result, -1, 1) if channels_first else result


def sparse_to_dense_grad(grad, features, indices, spatial_shape, batch_size, channels_first):
    cells = np.moveaxis(grad, 1, -1) if channels_first else grad
    return np.array([cells[tuple(site)] for site in indices]).reshape(features.shape)


def same_sites(indices, other_indices):
    return np.int32([np.array_equal(indices, other_indices)])

import numpy as np


def _picked(features, indices):
    """[B, N, 3, C]"""
    return np.moveaxis(features, 1, -1)[np.arange(len(indices))[:, None, None], indices]


def three_interpolate(features, indices, weight):
    return np.einsum("bnkc,bnk->bcn", _picked(features, indices), weight)


def three_interpolate_grad(grad, features, indices, weight):
    grad_features = np.zeros(features.shape)
    np.add.at(
        np.moveaxis(grad_features, 1, -1),
        (np.arange(len(indices))[:, None, None], indices),
        np.einsum("bcn,bnk->bnkc", grad, weight),
    )
    return grad_features, np.einsum("bnkc,bcn->bnk", _picked(features, indices), grad)


def stack_three_interpolate(features, idx, weight):
    return np.einsum("nkc,nk->nc", features[idx], weight)


def stack_three_interpolate_grad(grad, features, idx, weight):
    grad_features = np.zeros(features.shape)
    np.add.at(grad_features, idx, np.einsum("nc,nk->nkc", grad, weight))
    return grad_features, np.einsum("nkc,nc->nk", features[idx], grad)

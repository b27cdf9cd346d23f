"""Batch normalisation of rows, with a sum and a ReLU."""

from __future__ import annotations

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, interpreted


@interpreted
def sparse_batch_norm(
    features: Array,
    gamma: Array,
    beta: Array,
    mean: Array,
    variance: Array,
    residual: Array | None,
    eps: float,
    momentum: float,
    training: int,
    relu: int,
    added: int,
) -> tuple[Array, Array, Array, Array]:
    rows, centre, spread = len(features), mean.astype(np.float64), variance.astype(np.float64)
    if training and rows:
        centre, spread = features.mean(0, np.float64), features.var(0, np.float64)
        mean = momentum * mean + (1 - momentum) * centre
        variance = momentum * variance + (1 - momentum) * spread * rows / max(rows - 1, 1)
    scale = 1 / np.sqrt(spread + eps)
    normed = (features - centre) * scale * gamma + beta
    if residual is not None:
        normed += residual
    return np.maximum(normed, 0) if relu else normed, mean, variance, np.stack([centre, scale])


@interpreted
def sparse_batch_norm_grad(
    features: Array,
    gamma: Array,
    beta: Array,
    mean: Array,
    variance: Array,
    residual: Array | None,
    normed: Array,
    statistics: Array,
    grad: Array,
    eps: float,
    momentum: float,
    training: int,
    relu: int,
    added: int,
) -> tuple[Array, Array, Array, Array | None]:
    centre, scale = statistics.astype(np.float64)
    passed = np.where(normed > 0, grad, 0) if relu else grad
    standard = (features - centre) * scale
    grad_beta, grad_gamma = passed.sum(0, np.float64), (passed * standard).sum(0)
    moved = passed - (grad_beta + standard * grad_gamma) / len(features) if training else passed
    return moved * scale * gamma, grad_gamma, grad_beta, passed if added else None

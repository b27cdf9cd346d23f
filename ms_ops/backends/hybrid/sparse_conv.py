"""Convolution and max pooling along a sparse layer's rules."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, common_type, interpreted


@interpreted
def sparse_conv(
    features: Array, weight: Array, bias: Array | None, sources: Array, targets: Array, *attrs: Any
) -> Array:
    convolved = _convolved(features, _by_offset(weight).transpose(0, 2, 1), sources)
    return convolved if bias is None else convolved + bias


@interpreted
def sparse_conv_grad(
    features: Array,
    weight: Array,
    bias: Array | None,
    sources: Array,
    targets: Array,
    grad: Array,
    depth: int,
    height: int,
    width: int,
    biased: int,
    mirrored: int,
    chunk: int,
) -> tuple[Array, Array, Array | None]:
    features, weight, grad = common_type(features, weight, grad)
    grad_features = _convolved(grad, _by_offset(weight), targets[::-1] if mirrored else targets)
    products = [grad[written].T @ features[read] for written, read in _pairs(sources)]
    grad_bias = grad.sum(axis=0, dtype=np.float64) if biased else None
    return grad_features, np.stack(products, axis=1), grad_bias


@interpreted
def sparse_max_pool(features: Array, sources: Array, targets: Array) -> tuple[Array, Array]:
    pooled = np.full((sources.shape[1], features.shape[1]), -np.inf, features.dtype)
    winners = np.full(pooled.shape, -1)
    for written, read in _pairs(sources):
        values, best, rows = features[read], pooled[written], winners[written]
        wins = (values > best) | (values == best) & ((rows < 0) | (read[:, None] < rows))
        pooled[written] = np.where(wins, values, best)
        winners[written] = np.where(wins, read[:, None], rows)
    return pooled, winners


@interpreted
def sparse_max_pool_grad(
    features: Array, sources: Array, targets: Array, winners: Array, grad: Array
) -> Array:
    grad_features = np.zeros_like(features)
    for read, written in _pairs(targets):
        grad_features[read] += np.where(winners[written] == read[:, None], grad[written], 0)
    return grad_features


def _by_offset(weight: Array) -> Array:
    """`[K, O, C]`."""
    return weight.reshape(len(weight), -1, weight.shape[-1]).transpose(1, 0, 2)


def _pairs(table: Array) -> Iterator[tuple[Array, Array]]:
    """For each offset, the columns that hold a row, and those rows."""
    for rows in table:
        columns = np.flatnonzero(rows >= 0)
        yield columns, rows[columns]


def _convolved(values: Array, matrices: Array, table: Array) -> Array:
    sums = np.zeros((table.shape[1], matrices.shape[2]), np.result_type(values, matrices))
    for matrix, (columns, rows) in zip(matrices, _pairs(table)):
        sums[columns] += values[rows] @ matrix
    return sums

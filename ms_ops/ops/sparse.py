"""The kernels of `ms_ops.sparse`, as functions. Programs use that package's layers instead.

`specs/sparse_rules.py` describes the tables `sources` and `targets`.

A site that is repeated or off its grid raises a `RuntimeError` that names it. `ascend` and
`emulator` cannot raise. There, a site off its grid reads nothing and is read by nothing, and only
the lowest row of a repeated site is read.
"""

from __future__ import annotations

from ms_ops.dispatch import call
from ms_ops.specs._sites import Sides
from ms_ops.tensors import Array


def sparse_sites(
    indices: Array,
    spatial_shape: Sides,
    batch_size: int,
    kernel_size: Sides,
    stride: Sides,
    padding: Sides,
    dilation: Sides,
) -> Array:
    """The cells of the output's grid whose window holds a site: int32, in ascending order."""
    settings = (spatial_shape, batch_size, kernel_size, stride, padding, dilation)
    return call("sparse_sites", (indices,), settings)[0]


def sparse_rules(
    indices: Array,
    sites: Array,
    spatial_shape: Sides,
    batch_size: int,
    kernel_size: Sides,
    stride: Sides,
    padding: Sides,
    dilation: Sides,
) -> tuple[Array, Array]:
    """`(sources, targets)` between the input's `indices` and the output's `sites`."""
    settings = (spatial_shape, batch_size, kernel_size, stride, padding, dilation)
    return call("sparse_rules", (indices, sites), settings)


def submanifold_rules(
    indices: Array, spatial_shape: Sides, batch_size: int, kernel_size: Sides, dilation: Sides
) -> Array:
    """`sources` for a window that is centred on each site."""
    return call("submanifold_rules", (indices,), (spatial_shape, batch_size, kernel_size, dilation))


def sparse_conv(
    features: Array,
    weight: Array,
    bias: Array | None,
    sources: Array,
    targets: Array,
    kernel_size: Sides,
    mirrored: bool,
    chunk: int,
) -> Array:
    """Row m is `bias` plus the sum over k of `weight[:, k] @ features[sources[k, m]]`.

    Sums run in at least float32. The gradient to `features` follows `targets`, whose offsets are
    reversed if `mirrored`. An Ascend chip multiplies `chunk` offsets at a time.
    """
    tensors = (features, weight, bias, sources, targets)
    return call("sparse_conv", tensors, (kernel_size, mirrored, chunk))


def sparse_max_pool(features: Array, sources: Array, targets: Array) -> Array:
    """Row m is the maximum of the rows `sources[:, m]`, skipping NaN, or -inf if none is left.

    The gradient goes to the lowest row among ties, and follows `targets`.
    """
    return call("sparse_max_pool", (features, sources, targets), ())[0]


def sparse_batch_norm(
    features: Array,
    gamma: Array,
    beta: Array,
    mean: Array,
    variance: Array,
    residual: Array | None,
    eps: float,
    momentum: float,
    training: bool,
    relu: bool,
) -> tuple[Array, Array, Array]:
    """The normalised rows plus `residual`, through a ReLU that keeps NaN; and the next running
    `mean` and `variance`.

    In `training` the rows' own statistics are used, and the running ones keep the share `momentum`
    and take the rest from those, with the variance unbiased if there are two rows or more.
    Otherwise, or without rows, they stay as they are.
    """
    tensors = (features, gamma, beta, mean, variance, residual)
    return call("sparse_batch_norm", tensors, (eps, momentum, training, relu))[:3]


def sparse_to_dense(
    features: Array, indices: Array, spatial_shape: Sides, batch_size: int, channels_first: bool
) -> Array:
    """`[B, C, *spatial_shape]` or `[B, *spatial_shape, C]`, with zeros where there is no site."""
    return call("sparse_to_dense", (features, indices), (spatial_shape, batch_size, channels_first))


def same_sites(indices: Array, other_indices: Array) -> Array:
    """Raises a `RuntimeError` unless the two are equal. Its result, `[1]`, only orders a graph."""
    return call("same_sites", (indices, other_indices), ())

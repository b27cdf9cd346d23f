"""A weighted sum of three gathered features."""

from __future__ import annotations

from mindspore.ops import kernel

from ms_ops.backends.hybrid._dsl import Array, Run, common_type, interpreted, output_tensor


@kernel
def interpolate(features: Array, indices: Array, weight: Array) -> Array:
    batch, channels, _ = features.shape
    targets = indices.shape[1]
    interpolated = output_tensor((batch, channels, targets), features.dtype)
    for b in range(batch):
        for n in range(targets):
            for k in range(3):
                source = indices[b, n, k]
                for c in range(channels):
                    interpolated[b, c, n] += weight[b, n, k] * features[b, c, source]
    return interpolated


@kernel
def interpolate_grad(
    features: Array, indices: Array, weight: Array, grad: Array
) -> tuple[Array, Array]:
    batch, channels, targets = grad.shape
    grad_features = output_tensor(features.shape, features.dtype)
    grad_weight = output_tensor(weight.shape, weight.dtype)
    for b in range(batch):
        for n in range(targets):
            for k in range(3):
                source = indices[b, n, k]
                for c in range(channels):
                    grad_features[b, c, source] += weight[b, n, k] * grad[b, c, n]
                    grad_weight[b, n, k] += features[b, c, source] * grad[b, c, n]
    return grad_features, grad_weight


def three_interpolate(run: Run, features: Array, indices: Array, weight: Array) -> Array:
    features, weight = common_type(features, weight)
    return run(interpolate, features, indices, weight)


def three_interpolate_grad(
    run: Run, features: Array, indices: Array, weight: Array, grad: Array
) -> tuple[Array, Array]:
    features, weight, grad = common_type(features, weight, grad)
    return run(interpolate_grad, features, indices, weight, grad)


@interpreted
def stack_three_interpolate(features: Array, idx: Array, weight: Array) -> Array:
    features, weight = common_type(features, weight)
    return interpolate(features.T[None], idx[None], weight[None])[0].T


@interpreted
def stack_three_interpolate_grad(
    features: Array, idx: Array, weight: Array, grad: Array
) -> tuple[Array, Array]:
    features, weight, grad = common_type(features, weight, grad)
    to_features, to_weight = interpolate_grad(
        features.T[None], idx[None], weight[None], grad.T[None]
    )
    return to_features[0].T, to_weight[0]

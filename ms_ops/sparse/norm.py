"""Batch normalisation, sums and ReLU of a sparse tensor's features, on our kernel.

MindSpore's own take longer on the CPU than the convolutions between them, and eagerly they keep
memory for every new number of rows.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from mindspore import Parameter, Tensor, nn, ops

from ms_ops._mindspore.graphs import compiling, tracing
from ms_ops._mindspore.precision import never_rewritten
from ms_ops.nn._base import blaming, differ
from ms_ops.ops.sparse import sparse_batch_norm
from ms_ops.specs import _arguments as check


@never_rewritten
class SparseBatchNorm(nn.BatchNorm1d):
    """`nn.BatchNorm1d` on `[N, C]` features, with its parameters, for blocks that call the norm.

    `momentum` is the share that the running statistics keep, so PyTorch's 0.01 is 0.99 here. They
    stay as they are when there are no rows. A `residual` of the same shape is added after the norm,
    and then, with `relu`, a ReLU is applied. The result has the features' type.

    >>> from mindspore import Tensor
    >>> from ms_ops.sparse import SparseBatchNorm
    >>> norm = SparseBatchNorm(1, eps=0, momentum=0.5, relu=True).set_train()
    >>> norm(Tensor([[2.0], [6]])).asnumpy().tolist(), norm.moving_mean.asnumpy().tolist()
    ([[0.0], [1.0]], [2.0])
    """

    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float = 0.9, *, relu: bool = False
    ) -> None:
        super().__init__(num_features, eps, momentum)
        with blaming(self):
            self.relu = bool(check.flag("relu", relu))

    def construct(self, features: Tensor, residual: Tensor | None = None) -> Tensor:
        return normalised(self, features, residual, self.relu)


def normalised(
    norm: nn.BatchNorm1d, features: Tensor, residual: Tensor | None, relu: bool
) -> Tensor:
    """Does a norm's work, and updates its running statistics."""
    if not isinstance(features, Tensor):
        raise TypeError('SparseBatchNorm: takes a Tensor of features, such as x["features"]')
    if features.ndim != 2 or differ(features.shape[1], norm.num_features):
        raise ValueError(
            f"{norm.cls_name}: num_features is {norm.num_features}, but the features have shape "
            f"{features.shape}"
        )
    training = norm.training if norm.use_batch_statistics is None else norm.use_batch_statistics
    parameters = (norm.gamma, norm.beta, norm.moving_mean, norm.moving_variance)
    kept = 1 - norm.momentum  # The Cell holds the other share.
    normed, mean, variance = sparse_batch_norm(
        features, *parameters, residual, norm.eps, kept, training, relu
    )
    if training:
        _assign(norm.moving_mean, mean)
        _assign(norm.moving_variance, variance)
    return normed


def _assign(parameter: Parameter, value: Tensor) -> None:
    if compiling() or tracing():
        ops.assign(parameter, value)
    else:  # Eagerly, `assign` would take longer than the kernel.
        parameter.set_data(value)


def rectified_sum(features: Tensor, added: Tensor | None, relu: bool) -> Tensor:
    """A sum, a ReLU, or both: the norm's kernel, with parameters that change nothing."""
    if not ops.isconstant(features.shape[1]):
        total = features if added is None else features + added
        return ops.relu(total) if relu else total
    zeros, ones = _neutral(features.shape[1])
    return sparse_batch_norm(features, ones, zeros, zeros, ones, added, 0.0, 1.0, False, relu)[0]


@ops.constexpr(check=False)
@cache
def _neutral(channels: int) -> tuple[Tensor, Tensor]:
    return Tensor(np.zeros(channels, np.float32)), Tensor(np.ones(channels, np.float32))

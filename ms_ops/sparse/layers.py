"""The convolutions and the poolings."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import mindspore as ms
from mindspore import Parameter
from mindspore.common.initializer import Uniform, initializer

from ms_ops.arguments import plain_each
from ms_ops.nn._base import blaming, differ
from ms_ops.ops.sparse import sparse_conv, sparse_max_pool
from ms_ops.sparse import rules
from ms_ops.sparse.modules import SparseModule
from ms_ops.sparse.tensor import Sparse, changed, check_sparse
from ms_ops.specs import _arguments as check
from ms_ops.specs._sites import Window

PerAxis = int | Sequence[int]

# These choose among spconv's GPU kernels, or name a layer for its profiler.
_IGNORED = ("algo", "fp32_accum", "record_voxel_count", "large_kernel_fast_algo", "name")
# An Ascend chip gathers at most this many values for each site at a time, or else one row.
_CHUNK_VALUES = 512


class _Layer(SparseModule):
    ndim: int

    def __init__(self, geometry: dict[str, Any], indice_key: Any, ignored: dict[str, Any]) -> None:
        super().__init__()
        self.layer, self.indice_key = type(self).__name__, indice_key
        settings = plain_each(self.layer, **geometry)
        with blaming(self):
            for name in ignored.keys() - _IGNORED:
                raise TypeError(f"it has no argument {name!r}")
            if not isinstance(indice_key, str | int | None):
                raise TypeError(f"indice_key must be a string or None, got {indice_key!r}")
            self.window = tuple(self._window_of(*settings))
        self.kernel_size, self.stride, self.padding, self.dilation = self.window

    def _window_of(self, kernel_size: Any, stride: Any, padding: Any, dilation: Any) -> Window:
        return Window.of(self.ndim, kernel_size, stride, padding, dilation)

    def _check(self, x: Sparse) -> None:
        check_sparse(self.layer, x)
        if len(x["spatial_shape"]) != self.ndim:
            raise ValueError(
                f"{self.layer}: takes a grid of {self.ndim} axes, got {x['spatial_shape']}"
            )

    def extend_repr(self) -> str:
        named = [*zip(Window._fields, self.window), ("indice_key", self.indice_key)]
        return ", ".join(f"{name}={value!r}" for name, value in named)


class _Convolution(_Layer):
    subm = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        bias: bool = True,
        indice_key: str | None = None,
        **ignored: Any,
    ) -> None:
        geometry = dict(zip(Window._fields, (kernel_size, stride, padding, dilation)))
        super().__init__(geometry, indice_key, ignored)
        channels = plain_each(self.layer, in_channels=in_channels, out_channels=out_channels)
        with blaming(self):
            self.in_channels = check.integer("in_channels", channels[0], 1)
            self.out_channels = check.integer("out_channels", channels[1], 1)
            if groups != 1:
                raise ValueError(f"groups must be 1, got {groups}")
            biased = check.flag("bias", bias)
        offsets = math.prod(self.kernel_size)
        self.chunk = min(offsets, max(1, _CHUNK_VALUES // max(channels)))
        uniform = Uniform(1 / math.sqrt(self.in_channels * offsets))
        shape = (self.out_channels, *self.kernel_size, self.in_channels)
        self.weight = Parameter(initializer(uniform, shape, ms.float32), "weight")
        self.bias = (
            Parameter(initializer(uniform, shape[:1], ms.float32), "bias") if biased else None
        )

    def _rules(self, x: Sparse) -> rules.Found:
        return rules.strided(self.layer, x, self.window, self.indice_key)

    def construct(self, x: Sparse) -> Sparse:
        self._check(x)
        if differ(x["features"].shape[1], self.in_channels):
            raise ValueError(
                f"{self.layer}: in_channels is {self.in_channels}, but the features have "
                f"{x['features'].shape[1]} channels"
            )
        out, sources, targets = self._rules(x)
        features = sparse_conv(
            x["features"],
            self.weight,
            self.bias,
            sources,
            targets,
            self.kernel_size,
            self.subm,
            self.chunk,
        )
        return changed(out, {"features": features})

    def extend_repr(self) -> str:
        channels = f"{self.in_channels}, {self.out_channels}"
        return f"{channels}, {super().extend_repr()}, bias={self.bias is not None}"


class _Submanifold(_Convolution):
    subm = True

    def _window_of(self, kernel_size: Any, stride: Any, padding: Any, dilation: Any) -> Window:
        return Window.centred(self.ndim, kernel_size, dilation)

    def _rules(self, x: Sparse) -> rules.Found:
        return rules.submanifold(self.layer, x, self.window, self.indice_key)


class _Inverse(_Convolution):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        indice_key: str,
        bias: bool = True,
        **ignored: Any,
    ) -> None:
        if indice_key is None:
            raise ValueError(f"{type(self).__name__}: it needs the indice_key of the layer to undo")
        super().__init__(
            in_channels, out_channels, kernel_size, 1, 0, 1, 1, bias, indice_key, **ignored
        )

    def _rules(self, x: Sparse) -> rules.Found:
        return rules.inverse(self.layer, x, self.kernel_size, self.indice_key)


class _MaxPool(_Layer):
    def __init__(
        self,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        indice_key: str | None = None,
        **ignored: Any,
    ) -> None:
        geometry = (kernel_size, kernel_size if stride is None else stride, padding, dilation)
        super().__init__(dict(zip(Window._fields, geometry)), indice_key, ignored)

    def construct(self, x: Sparse) -> Sparse:
        self._check(x)
        out, sources, targets = rules.strided(self.layer, x, self.window, self.indice_key)
        features = sparse_max_pool(x["features"], sources, targets)
        return changed(out, {"features": features})


class SparseConv3d(_Convolution):
    """A dense convolution, at every output cell whose window holds a site.

    `y[o]` is `bias` plus the sum over k of `weight[:, k] @ x[o * stride - padding + k * dilation]`.
    The output's rows are sorted by batch, z, y and x. Sums run in at least float32, and the result
    has the features' type. Gradients go to the features, `weight` and `bias`.

    `weight` is `[out_channels, kz, ky, kx, in_channels]`. It and `bias` start uniform within
    `±1 / sqrt(in_channels * kz * ky * kx)`. The geometry takes an integer, or one for each axis.
    `groups` must be 1. With an `indice_key`, the output keeps the rules for an inverse convolution.
    spconv's `algo`, `fp32_accum`, `record_voxel_count`, `large_kernel_fast_algo` and `name` are
    accepted and ignored.

    >>> from mindspore import Tensor
    >>> import ms_ops.sparse as spconv
    >>> x = spconv.SparseConvTensor(Tensor([[1.0]]), Tensor([[0, 0, 2, 3]]), (8, 8, 8), 1)
    >>> y = spconv.SparseConv3d(1, 16, 3, stride=2, padding=1)(x)
    >>> y.features.shape, y.spatial_shape, y.indices.asnumpy().tolist()
    ((2, 16), [4, 4, 4], [[0, 0, 1, 1], [0, 0, 1, 2]])
    """

    ndim = 3


class SparseConv2d(_Convolution):
    """`SparseConv3d` on a 2-D grid."""

    ndim = 2


class SubMConv3d(_Submanifold):
    """A submanifold convolution: `SparseConv3d`, at the input's sites alone and in their order.

    The kernel is odd and centred, and `stride` and `padding` are ignored. Layers with equal
    `kernel_size`, `dilation` and sites may share an `indice_key`, and then build their rules once.
    """

    ndim = 3


class SubMConv2d(_Submanifold):
    """`SubMConv3d` on a 2-D grid."""

    ndim = 2


class SparseInverseConv3d(_Inverse):
    """Runs the pairs of the convolution or pooling with this `indice_key` backwards.

    It takes that layer's output sites, and restores its input's sites, their order and its shape.
    The kernel has that layer's size, and is not flipped.
    """

    ndim = 3


class SparseInverseConv2d(_Inverse):
    """`SparseInverseConv3d` on a 2-D grid."""

    ndim = 2


class SparseMaxPool3d(_MaxPool):
    """The maximum over the sites in each window, at the cells that `SparseConv3d` would give.

    Without a `stride` it is the kernel's size. NaN is skipped, and a window of only NaN gives -inf.
    The gradient goes to the lowest row among ties.
    """

    ndim = 3


class SparseMaxPool2d(_MaxPool):
    """`SparseMaxPool3d` on a 2-D grid."""

    ndim = 2

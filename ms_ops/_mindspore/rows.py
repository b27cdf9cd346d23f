"""Cutting a Tensor to a number of rows that a kernel counted, in a graph or a trace."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

from ms_ops._mindspore.graphs import compiling


def head(values: Tensor, count: Tensor, with_gradient: bool) -> Tensor:
    """The first `count[0]` rows."""
    if values.dtype == ms.bfloat16:  # The CPU can neither slice nor gather it.
        return _head(values.astype(ms.float32), count, with_gradient).astype(ms.bfloat16)
    return _head(values, count, with_gradient)


def _head(values: Tensor, count: Tensor, with_gradient: bool) -> Tensor:
    if compiling():
        # Under `grad`, MindSpore can slice only by an int64.
        stop = count.astype(ms.int64)[0]
        return _slice(values, stop) if with_gradient else ops.stop_gradient(values[:stop])
    # A trace cannot slice by a Tensor.
    rows = Tensor(np.arange(len(values), dtype=np.int32))
    return ops.gather(values, ops.masked_select(rows, rows < count), 0)


class _Pad(nn.Cell):
    """Zeros after `rows`, up to the shape of `whole`. MindSpore's own gradient of that raises
    where `whole` has no rows."""

    def construct(self, rows: Tensor, whole: Tensor, stop: Tensor) -> Tensor:
        spare = ops.zeros((whole.shape[0] - rows.shape[0],) + whole.shape[1:], whole.dtype)
        # The fallbacks take only static shapes, which the reshape restores.
        return ops.cat((rows, spare)).reshape(whole.shape)

    def bprop(self, rows: Tensor, whole: Tensor, stop: Tensor, out: Any, dout: Any) -> Any:
        return dout[:stop], _zeros_like(whole), _zeros_like(stop)


class _Slice(nn.Cell):
    """MindSpore's own gradient of a slice raises where no row is left."""

    def construct(self, values: Tensor, stop: Tensor) -> Tensor:
        return values[:stop]

    def bprop(self, values: Tensor, stop: Tensor, out: Any, dout: Any) -> Any:
        return _pad(dout, values, stop), _zeros_like(stop)


# The function `ops.zeros_like` has a branch, which a `bprop` may not name: see `graphs.Deferred`.
_zeros_like = ops.ZerosLike()
_pad, _slice = _Pad(), _Slice()

"""Cutting a Tensor to a number of rows that a kernel counted."""

from __future__ import annotations

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from ms_ops._mindspore.graphs import compiling


def head(values: Tensor, count: Tensor) -> Tensor:
    """The first `count[0]` rows, in a graph or a trace, with their gradient."""
    if compiling():
        # Under `grad`, MindSpore can slice only by an int64.
        return values[: count.astype(ms.int64)[0]]
    # A trace cannot slice by a Tensor.
    rows = Tensor(np.arange(len(values), dtype=np.int32))
    return ops.gather(values, ops.masked_select(rows, rows < count), 0)

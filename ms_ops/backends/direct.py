"""Runs a kernel on eager Tensors' own memory, for shapes that MindSpore should not be shown.

For every shape that an eager `ops.Custom` meets, MindSpore 2.10 builds a one-node graph of about
36 KB and keeps it for ever. A job whose point count changes with every frame would grow without
bound, so once an operator has met `SHAPES_PER_OPERATOR` shapes, new ones come this way.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from mindspore import Tensor
from mindspore.common import _Function

SHAPES_PER_OPERATOR = 256

_shown: defaultdict[Hashable, set[Hashable]] = defaultdict(set)


def is_within_budget(operator: Hashable, shapes: Hashable) -> bool:
    """Whether MindSpore has met these shapes of this operator, or may still be shown them."""
    shown = _shown[operator]
    if len(shown) < SHAPES_PER_OPERATOR:
        shown.add(shapes)
    return shapes in shown


class Direct(_Function):
    """`apply(run, bprop, *tensors)` gives `run(arrays)` as Tensors, with `bprop` as gradient."""

    @staticmethod
    def forward(
        ctx: Any, run: Callable[..., list[np.ndarray]], bprop: Callable[..., Any], *tensors: Tensor
    ) -> Any:
        ctx.bprop = bprop
        ctx.save_for_backward(*tensors)
        outputs = [Tensor.from_numpy(array) for array in run([t.asnumpy() for t in tensors])]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Any, ...]:
        return (None, None, *ctx.bprop(*ctx.saved_tensors, None, grads[0]))

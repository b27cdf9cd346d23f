"""Eager launches: their threads, their inputs and their gradient."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from mindspore import Tensor

from ms_ops._mindspore.names import private

launch_lock = threading.RLock()
"""Building a primitive and launching it at a new shape are not thread-safe. Launches are
asynchronous, so the lock is not held while a kernel runs."""


def await_launches() -> None:
    private("executor").sync()


def fill_lazy(tensor: Tensor) -> None:
    """A Tensor made from an initializer is filled on first use, but not by `ops.Custom`."""
    if tensor.init is not None:
        tensor.init_data()


Forward = Callable[[Sequence[Tensor]], tuple[Sequence[Tensor], Sequence[Tensor]]]
"""From the inputs to the outputs, and to the Tensors that the gradient needs."""
Backward = Callable[[Sequence[Tensor], Sequence[Tensor]], Sequence[Tensor | None]]
"""From those Tensors and the outputs' gradients to the inputs' gradients."""


def differentiable(
    forward: Forward, backward: Backward, tensors: Sequence[Tensor], zeros: bool = True
) -> Any:
    """Runs `forward` as one step of MindSpore's eager gradient. One output comes bare.

    Without `zeros`, `backward` gets None for an output that nothing used.
    """
    # A step costs a fifth of a small call. Where a Tensor cannot say, it is taken to need one.
    wanted = [getattr(tensor, "_requires_grad", True) for tensor in tensors]
    if any(wanted) or private("executor").grad_flag():
        return _step(zeros).apply(forward, backward, *tensors)
    outputs = forward(tensors)[0]
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


@cache
def _step(zeros: bool) -> Any:
    class Step(private("Function")):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, forward: Forward, backward: Backward, *tensors: Tensor) -> Any:
            outputs, needed = forward(tensors)
            ctx.rule = backward
            if not zeros:
                ctx.set_materialize_grads(False)
            ctx.save_for_backward(*needed)
            return outputs[0] if len(outputs) == 1 else tuple(outputs)

        @staticmethod
        def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
            return (None, None, *ctx.rule(ctx.saved_tensors, grads))

    return Step

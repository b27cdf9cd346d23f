"""What the terms of a second derivative are made of."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import Tensor, ops

from ms_ops import routes
from ms_ops.routes import Route

Tensors = tuple[Any, ...]
"""Tensors, or None for zeros."""

Launch = Callable[[Route, Tensors], Any]
"""Runs a route's kernel with its gradient attached. Counted outputs have the rows of `grad`."""

Term = Callable[[Tensors, Tensors, Tensor, Tensors], tuple[Tensor, Tensors]]
"""From the inputs, the saved outputs, `grad` and a direction for each input, to the tangent and a
change for each input. The results may be of a wider type."""


class Operator:
    """The kernels of the call that is being differentiated, as plain functions for a term."""

    def __init__(self, route: Route, launch: Launch) -> None:
        self.route, self._launch = routes.undifferentiated(route), launch
        self.settings, self.signature = routes.named_settings(route), routes.signature(self.route)
        self.slots = self.signature.gradient_slots

    def outputs(self, **settings: Any) -> Callable[[Tensors], Tensors]:
        """From the inputs to every output. `settings` replace the call's own."""
        route, launch = routes.with_settings(self.route, settings), self._launch
        lone = len(routes.signature(route).outputs) == 1

        def outputs(inputs: Tensors) -> Tensors:
            found = launch(route, inputs)
            return (found,) if lone else found

        return outputs

    def forward(self, **settings: Any) -> Callable[[Tensors], Tensor]:
        """From the inputs to the differentiable output."""
        outputs, (position,) = self.outputs(**settings), self.signature.differentiable

        def forward(inputs: Tensors) -> Tensor:
            return outputs(inputs)[position]

        return forward

    def gradient(self) -> Callable[[Tensors, Tensors, Tensor], Tensors]:
        """From the inputs, the saved outputs and `grad` to a gradient for each input."""
        route, launch, slots = routes.backward(self.route), self._launch, self.slots
        lone = len(routes.signature(route).outputs) == 1

        def gradient(inputs: Tensors, saved: Tensors, grad: Tensor) -> Tensors:
            found = launch(route, inputs + saved + (grad,))
            found = (found,) if lone else found
            return tuple([found[slot] if slot >= 0 else None for slot in slots])

        return gradient


def replaced(tensors: Tensors, position: int, tensor: Tensor) -> Tensors:
    return tensors[:position] + (tensor,) + tensors[position + 1 :]


def as_type(tensor: Tensor, dtype: Any) -> Tensor:
    """The CPU converts bfloat16 to and from float32 alone."""
    if tensor.dtype == dtype:
        return tensor
    if tensor.dtype == ms.bfloat16 or dtype == ms.bfloat16:
        return ops.cast(ops.cast(tensor, ms.float32), dtype)
    return ops.cast(tensor, dtype)


def working_type(tensors: Tensors) -> Any:
    """The type that kernels compute in: float64 if any tensor has it, else float32."""
    doubles = [each for each in tensors if each.dtype == ms.float64]
    return ms.float64 if len(doubles) > 0 else ms.float32


def widened(tensor: Tensor) -> Tensor:
    """In at least float32, since the CPU has hardly any operators for bfloat16."""
    return as_type(tensor, working_type((tensor,)))


def or_zeros(tensor: Tensor | None, like: Tensor) -> Tensor:
    return as_type(ops.zeros_like(widened(like)), like.dtype) if tensor is None else tensor


def kept(mask: Tensor, values: Tensor) -> Tensor:
    """`values` where `mask` is set, and elsewhere 0, even for NaN."""
    return ops.where(mask, values, ops.zeros_like(values))


def plus(total: Tensor | None, term: Tensor | None, like: Tensor) -> Tensor | None:
    """Their sum, in the type of `like`."""
    if term is None:
        return total
    return as_type(term if total is None else widened(total) + widened(term), like.dtype)

"""Runs a route's kernel on Tensors with its gradient attached, and cuts its counted outputs.

Eagerly, a call is one step of MindSpore's gradient, whatever its backend launches within it. In a
graph or a trace the backend gets a `bprop`. MindSpore compiles the functions that `_bprop` and
`_cutting` return and all that those call, so these keep to the Python that it can parse.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from mindspore import Tensor, ops

from ms_ops import derivatives, routes
from ms_ops._mindspore import eager
from ms_ops._mindspore.graphs import CompileTime, Deferred, spelled_out, tracing
from ms_ops._mindspore.precision import without_casts
from ms_ops._mindspore.rows import head
from ms_ops.arguments import plain
from ms_ops.derivatives import Tensors
from ms_ops.inference import Call
from ms_ops.routes import Route
from ms_ops.schema import Signature
from ms_ops.sizes import UNKNOWN, Shape
from ms_ops.tensors import dtype_name

_CACHED_RULES = 512


def run(route: Route, tensors: Sequence[Tensor]) -> Any:
    """The eager call's output, or a tuple of several."""
    shapes, dtypes = _shapes_and_types(tensors)
    if tracing():
        with eager.launch_lock, without_casts():
            return _bind(route, shapes, dtypes)(*tensors)
    if any(UNKNOWN in shape for shape in shapes):
        name = routes.public_name(route)
        raise ValueError(f"{name}: a Tensor with unknown sizes holds no values; pass a real one")
    call = routes.checked(route, shapes, dtypes)
    forward, backward = partial(_forward, route, call), partial(_backward, route)
    # Zeros for an unused output cost a launch each. Only a gradient kernel of several needs them.
    zeros = bool(call.signature.gradients) and len(call.signature.differentiable) > 1
    return eager.differentiable(forward, backward, tensors, zeros)


def bind(route: Route, known: Sequence[tuple[Shape, str]]) -> Callable[..., Any]:
    """The call as a function for the graph being compiled, given its tensors' shapes and types."""
    with eager.launch_lock:
        return _bind(route, *zip(*known))


def shape_and_type(known: dict[str, Any]) -> tuple[Shape, str]:
    """What the compiler knows of a Tensor."""
    return tuple(known["shape"]), dtype_name(known["dtype"].element_type())


def _shapes_and_types(tensors: Sequence[Tensor]) -> tuple[tuple[Shape, ...], tuple[str, ...]]:
    shapes = tuple([tensor.shape for tensor in tensors])
    return shapes, tuple([dtype_name(tensor.dtype) for tensor in tensors])


def _forward(
    route: Route, call: Call, inputs: Sequence[Tensor]
) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    backend, signature = routes.backend(route), call.signature
    outputs = backend.launch(backend.accept(call), inputs)
    if not _reads_inputs(route, signature):
        return outputs, ()
    return outputs, (*inputs, *[outputs[position] for position in signature.saved])


def _backward(route: Route, needed: Sequence[Tensor], grads: Sequence[Tensor]) -> Tensors:
    with without_casts():
        return _eager_rule(route)(tuple(needed), tuple(grads))


def _bind(route: Route, shapes: tuple[Shape, ...], dtypes: tuple[str, ...]) -> Callable[..., Any]:
    launch, signature = _bind_uncut(route, shapes, dtypes), routes.signature(route)
    return launch if max(signature.counts) < 0 else _cutting(launch, signature)


def _bind_uncut(
    route: Route, shapes: tuple[Shape, ...], dtypes: tuple[str, ...]
) -> Callable[..., Any]:
    backend, call = routes.backend(route), routes.checked(route, shapes, dtypes)
    return backend.bind(backend.accept_in_graph(call), _bprop(route, call.signature))


def _cutting(launch: Callable[..., Any], signature: Signature) -> Callable[..., Any]:
    counts = signature.counts
    moving = signature.differentiable if signature.gradients else ()

    def cut(tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        outputs = launch(*tensors)
        results: tuple[Tensor, ...] = ()
        for i in range(len(counts)):
            whole = outputs[i]
            results += (whole if counts[i] < 0 else head(whole, outputs[counts[i]], i in moving),)
        return results

    return spelled_out(cut, len(signature.inputs))


def _bprop(route: Route, signature: Signature) -> Callable[..., Any]:
    """A `bprop(*inputs, output, grad)` that runs on the backend of the forward call."""

    def gradient(arguments: tuple[Any, ...]) -> Any:
        return _gradient_of(route)(*arguments)

    return spelled_out(gradient, len(signature.inputs) + 2)


def _gradient(
    route: Route, launch: derivatives.Launch, zero: Callable[[Tensor], Tensor | None]
) -> Callable[..., Any]:
    """The body of a `bprop`. `zero` gives the gradient of an input that has none."""
    signature = routes.signature(route)
    count, one_output = len(signature.inputs), len(signature.outputs) == 1
    read, saved = count if _reads_inputs(route, signature) else 0, signature.saved
    rule = _rule(route, launch)

    def gradient(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        outputs = (arguments[-2],) if one_output else arguments[-2]
        grads = (arguments[-1],) if one_output else arguments[-1]
        found = rule(arguments[:read] + tuple([outputs[i] for i in saved]), grads)
        return tuple([zero(arguments[i]) if found[i] is None else found[i] for i in range(count)])

    return spelled_out(gradient, count + 2)


def _reads_inputs(route: Route, signature: Signature) -> bool:
    """Whether the gradient of the route's kernel does."""
    return signature.adjoint_attrs is None and bool(signature.gradients or routes.order(route))


def _rule(route: Route, launch: derivatives.Launch) -> Callable[[Tensors, Tensors], Tensors]:
    """From what a gradient reads and what arrives at the outputs, to the inputs' gradients."""
    signature, backward = routes.signature(route), routes.backward(route)
    if routes.order(route) and not signature.gradients:
        return derivatives.of_gradient(route, launch)
    slots, differentiable = signature.gradient_slots, signature.differentiable
    one_gradient = len(signature.gradients) == 1

    def gradients(needed: Tensors, grads: Tensors) -> Tensors:
        if grads[differentiable[0]] is None:
            return (None,) * len(slots)
        found = launch(backward, needed + tuple([grads[i] for i in differentiable]))
        found = (found,) if one_gradient else found
        return tuple([found[slot] if slot >= 0 else None for slot in slots])

    def constant(needed: Tensors, grads: Tensors) -> Tensors:
        return (None,) * len(slots)

    return gradients if signature.gradients else constant


_eager_rule = lru_cache(_CACHED_RULES)(partial(_rule, launch=run))


def _compiled_gradient(route: Any) -> Callable[..., Any]:
    return _gradient(plain("a gradient", route), _launch_in_graph, ops.zeros_like)


def _traced_gradient(route: Route) -> Callable[..., Any]:
    """A trace runs its primitives' `bprop`s eagerly."""
    return _gradient(route, _launch_in_trace, lambda tensor: None)


_gradient_of = Deferred(_compiled_gradient, _traced_gradient)


@CompileTime
def _bind_in_graph(route: dict[str, Any], *tensors: dict[str, Any]) -> Callable[..., Any]:
    with eager.launch_lock:
        return _bind_uncut(plain("a gradient", route["value"]), *zip(*map(shape_and_type, tensors)))


def _launch_in_graph(route: Route, tensors: Tensors) -> Any:
    return _bind_in_graph(route, *tensors)(*tensors)


def _launch_in_trace(route: Route, tensors: Tensors) -> Any:
    if max(routes.signature(route).counts) < 0:
        return run(route, tensors)
    with eager.launch_lock, without_casts():
        return _bind_uncut(route, *_shapes_and_types(tensors))(*tensors)

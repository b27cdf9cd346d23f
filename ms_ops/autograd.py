"""Runs a route's kernel on Tensors with its gradient attached, and cuts its counted outputs.

Eagerly, a call is one step of MindSpore's gradient, whatever its backend launches within it. In a
graph or a trace the backend gets a `bprop`. MindSpore compiles the functions that `_bprop` and
`_cutting` return and all that those call, so these keep to the Python that it can parse.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from mindspore import Tensor, ops

from ms_ops import routes
from ms_ops._mindspore import eager
from ms_ops._mindspore.graphs import CompileTime, EagerOnly, compiling, spelled_out, tracing
from ms_ops._mindspore.precision import without_casts
from ms_ops._mindspore.rows import head
from ms_ops.arguments import plain
from ms_ops.inference import Call
from ms_ops.routes import Route
from ms_ops.schema import ABSENT, Signature
from ms_ops.sizes import UNKNOWN, Shape
from ms_ops.tensors import dtype_name


def run(route: Route, tensors: Sequence[Tensor]) -> Any:
    """The eager call's output, or a tuple of several."""
    shapes = tuple([tensor.shape for tensor in tensors])
    dtypes = tuple([dtype_name(tensor.dtype) for tensor in tensors])
    if tracing():
        with eager.launch_lock, without_casts():
            return _bind(route, shapes, dtypes)(*tensors)
    if any(UNKNOWN in shape for shape in shapes):
        name = routes.public_name(route)
        raise ValueError(f"{name}: a Tensor with unknown sizes holds no values; pass a real one")
    call = routes.checked(route, shapes, dtypes)
    return eager.differentiable(
        partial(_forward, route, call), partial(_backward, route, call.signature), tensors
    )


def bind(route: Route, known: Sequence[tuple[Shape, str]]) -> Callable[..., Any]:
    """The call as a function for the graph being compiled, given its tensors' shapes and types."""
    with eager.launch_lock:
        return _bind(route, *zip(*known))


def shape_and_type(known: dict[str, Any]) -> tuple[Shape, str]:
    """What the compiler knows of a Tensor."""
    return tuple(known["shape"]), dtype_name(known["dtype"].element_type())


def _forward(
    route: Route, call: Call, inputs: Sequence[Tensor]
) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    backend, signature = routes.backend(route), call.signature
    outputs = backend.launch(backend.accept(call), inputs)
    if not signature.gradients or signature.adjoint_attrs is not None:
        return outputs, ()
    return outputs, (*inputs, *[outputs[position] for position in signature.saved])


def _backward(
    route: Route, signature: Signature, needed: Sequence[Tensor], grads: Sequence[Tensor]
) -> list[Tensor | None]:
    if not signature.gradients:
        if routes.order(route):
            raise RuntimeError(_no_second_derivative(route))
        return [None] * len(signature.inputs)
    arriving = [grads[position] for position in signature.differentiable]
    found = run(routes.backward(route), (*needed, *arriving))
    found = found if isinstance(found, tuple) else (found,)
    return [found[slot] if slot >= 0 else None for slot in _slots(signature)]


def _slots(signature: Signature) -> tuple[int, ...]:
    """For each input, the position of its gradient among the gradient kernel's outputs, or -1."""
    return tuple(
        signature.gradients.index(name) if name in signature.gradients and tensor != ABSENT else -1
        for name, tensor in signature.inputs.items()
    )


def _no_second_derivative(route: Route) -> str:
    return f"{routes.public_name(route)}: second derivatives are not supported"


def _bind(route: Route, shapes: tuple[Shape, ...], dtypes: tuple[str, ...]) -> Callable[..., Any]:
    backend, call = routes.backend(route), routes.checked(route, shapes, dtypes)
    launch = backend.bind(backend.accept_in_graph(call), _bprop(route, call.signature))
    return launch if max(call.signature.counts) < 0 else _cutting(launch, call.signature)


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
    backward, refusal = routes.backward(route), _no_second_derivative(route)
    count, slots = len(signature.inputs), _slots(signature)
    read = 0 if signature.adjoint_attrs is not None else count
    saved, differentiable = signature.saved, signature.differentiable
    one_output, one_gradient = len(signature.outputs) == 1, len(signature.gradients) == 1

    def gradient(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        outputs = (arguments[-2],) if one_output else arguments[-2]
        grads = (arguments[-1],) if one_output else arguments[-1]
        tensors = arguments[:read] + tuple([outputs[i] for i in saved])
        found = _run_backward(backward, tensors + tuple([grads[i] for i in differentiable]))
        found = (found,) if one_gradient else found
        return tuple(
            [found[slots[i]] if slots[i] >= 0 else _no_grad(arguments[i]) for i in range(count)]
        )

    def constant(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple([_no_grad(arguments[i]) for i in range(count)])

    def refuse(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        raise RuntimeError(refusal)

    if signature.gradients:
        return spelled_out(gradient, count + 2)
    return spelled_out(refuse if routes.order(route) else constant, count + 2)


@CompileTime
def _bind_backward(route: dict[str, Any], *tensors: dict[str, Any]) -> Callable[..., Any]:
    return bind(plain("a gradient", route["value"]), list(map(shape_and_type, tensors)))


# A trace runs its primitives' `bprop`s eagerly.
_run_traced = EagerOnly(run)


def _run_backward(route: Route, tensors: tuple[Any, ...]) -> Any:
    if compiling():
        return _bind_backward(route, *tensors)(*tensors)
    return _run_traced(route, tensors)


def _no_grad(value: Tensor) -> Tensor | None:
    return ops.zeros_like(value) if compiling() else None

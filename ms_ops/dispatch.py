"""Takes a public function's arguments to a backend: eagerly, in a graph, or on NumPy arrays.

MindSpore compiles `call` and the `bprop` functions into graphs, so they keep to the Python that it
can parse. All else here runs as plain Python, at call time or at compile time.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from ms_ops import inference, memory, selection
from ms_ops.backends import aot, direct
from ms_ops.backends.base import Backend
from ms_ops.inference import Call
from ms_ops.schema import Shape
from ms_ops.specs import SPECS
from ms_ops.tensors import CompileTime, EagerOnly, compiling, dtype_name, tracing

# Bounded, since a scan's shapes change with every frame.
_CACHED_CALLS = 512

# With fewer input elements a kernel runs on one thread, and ends before a sleeper would wake.
_ELEMENTS_WORTH_A_SLEEP = 2**14

# Building a primitive and launching it at a new shape are not thread-safe in MindSpore. Launches
# are asynchronous, so the lock is not held while a kernel runs.
_launch_lock = threading.RLock()

Route = tuple[str, str, "str | None", int]
"""An operator, a backend's name and chip, and how many times the operator is differentiated."""


def call(name: str, tensors: tuple[Any, ...], args: tuple[Any, ...]) -> Any:
    """Runs the operator `name`. `args` go to its spec's `describe`."""

    # Mixed precision at level O1 rewrites the source of the functions that a network calls, and
    # fails on those below. It leaves alone a function that defines another.
    def in_graph() -> Any:
        return _bind_forward(name, ops.isconstant(args), *tensors, *args)(*tensors)

    if compiling():
        return in_graph()
    return _call_eagerly(name, tensors, args)


def _call_eagerly(name: str, tensors: Sequence[Any], args: Sequence[Any]) -> Any:
    backend = selection.current_backend()
    plain = [_plain(name, arg) for arg in args]
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            return _run_arrays(name, backend, tensors, plain)
        if tensor.init is not None:  # `ops.Custom` would read an initializer's unfilled memory.
            tensor.init_data()
    return _launch((name, backend.name, backend.soc, 0), tensors, plain)


def _launch(route: Route, tensors: Sequence[Tensor], args: Sequence[Any]) -> Any:
    shapes = tuple([tensor.shape for tensor in tensors])
    dtypes = tuple([tensor.dtype for tensor in tensors])
    name, backend_name, soc, order = route
    on_cpu = backend_name == "cpu"
    if on_cpu and not direct.is_within_budget(route, (shapes, dtypes, *args)) and not tracing():
        checked = _check(name, order, shapes, tuple(map(dtype_name, dtypes)), *args)
        run = partial(_run, selection.named_backend(backend_name, soc), checked)
        return direct.Direct.apply(run, _make_bprop(route, checked, tuple(args)), *tensors)
    lengthy = on_cpu and sum(map(math.prod, shapes)) >= _ELEMENTS_WORTH_A_SLEEP
    with aot.sleeping_through_kernel() if lengthy else nullcontext(), _launch_lock:
        return _bind(route, shapes, dtypes, *args)(*tensors)


def _run_arrays(name: str, backend: Backend, arrays: Sequence[Any], args: Sequence[Any]) -> Any:
    _require_arrays(name, arrays)
    if backend.name == "ascend":
        backend = selection.named_backend("cpu")
    shapes = tuple([array.shape for array in arrays])
    checked = _check(name, 0, shapes, tuple([array.dtype.name for array in arrays]), *args)
    outputs = _run(backend, checked, arrays)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _run(backend: Backend, checked: Call, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    return backend.run(backend.accept(checked), [_dense(array) for array in arrays])


def _require_arrays(name: str, values: Sequence[Any]) -> None:
    named = list(zip(SPECS[name].tensors, values))
    for argument, value in named:
        if not isinstance(value, (Tensor, np.ndarray)) or isinstance(value, np.ma.MaskedArray):
            got = type(value).__name__
            raise TypeError(f"{name}: {argument} must be a Tensor or a NumPy array, got {got}")
    tensors = [argument for argument, value in named if isinstance(value, Tensor)]
    if tensors:
        array = next(argument for argument, _ in named if argument not in tensors)
        raise TypeError(
            f"{name}: {tensors[0]} is a Tensor but {array} is a NumPy array; pass one kind, "
            f"converting with mindspore.Tensor({array}) or {tensors[0]}.asnumpy()"
        )


def _dense(array: np.ndarray) -> np.ndarray:
    """Row-major, aligned and in the machine's byte order; a copy only if need be."""
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    return np.require(array, native, ["C", "A", "E"])


def _plain(name: str, value: Any) -> Any:
    """NumPy's and MindSpore's numbers as Python's, and sequences as tuples."""
    if type(value) in (int, float, bool, str) or value is None:
        return value
    if isinstance(value, (tuple, list)):
        return tuple([_plain(name, item) for item in value])
    if isinstance(value, Tensor) and tracing():
        raise TypeError(f"{name}: in a trace, sizes, thresholds and modes cannot be Tensors")
    if isinstance(value, (np.generic, np.ndarray, Tensor)) and value.size <= 3:
        return _plain(name, value.tolist())
    for kind in (int, float, str):
        if isinstance(value, kind):
            return value
    raise TypeError(f"{name}: expected a number, a string or a few numbers, got {type(value)}")


@lru_cache(_CACHED_CALLS, typed=True)
def _check(
    name: str, order: int, shapes: tuple[Shape, ...], dtypes: tuple[str, ...], *args: Any
) -> Call:
    spec = SPECS[name]
    signature = inference.describe(
        spec, [len(shape) for shape in shapes[: len(spec.tensors)]], args
    )
    for _ in range(order):
        signature = signature.backward()
    checked = inference.infer(name, signature, shapes, dtypes)
    memory.check_fits(checked)
    return checked


@lru_cache(_CACHED_CALLS, typed=True)
def _bind(
    route: Route, shapes: tuple[Shape, ...], dtypes: tuple[Any, ...], *args: Any
) -> Callable[..., Any]:
    name, backend_name, soc, order = route
    backend = selection.named_backend(backend_name, soc)
    checked = _check(name, order, shapes, tuple(map(dtype_name, dtypes)), *args)
    return backend.bind(backend.accept(checked), _make_bprop(route, checked, args))


@CompileTime
def _bind_forward(
    op: dict[str, Any], constant: dict[str, Any], *known: dict[str, Any]
) -> Callable[..., Any]:
    name = op["value"]
    # The values cannot show this: a Tensor that varies is given one, of zeros.
    if not constant["value"]:
        raise TypeError(f"{name}: in a graph, sizes, thresholds and modes must be constants")
    backend = selection.current_backend()
    count = len(SPECS[name].tensors)
    args = [_plain(name, arg["value"]) for arg in known[count:]]
    return _bind_known((name, backend.name, backend.soc, 0), known[:count], args)


@CompileTime
def _bind_backward(
    route: dict[str, Any], args: dict[str, Any], *tensors: dict[str, Any]
) -> Callable[..., Any]:
    return _bind_known(route["value"], tensors, _plain(route["value"][0], args["value"]))


def _bind_known(
    route: Route, tensors: Sequence[dict[str, Any]], args: Sequence[Any]
) -> Callable[..., Any]:
    """Binds a call in a graph, from what the compiler knows of each argument."""
    name = route[0]
    for argument, tensor in zip(SPECS[name].tensors, tensors):
        if not isinstance(tensor["dtype"], ms.dtype.TensorType):
            raise TypeError(f"{name}: in a graph, {argument} must be a Tensor")
        if -2 in tensor["shape"]:
            raise ValueError(f"{name}: the rank of {argument} is unknown; reshape it first")
    shapes = tuple(tuple(tensor["shape"]) for tensor in tensors)
    dtypes = tuple(tensor["dtype"].element_type() for tensor in tensors)
    with _launch_lock:
        return _bind(route, shapes, dtypes, *args)


def _make_bprop(route: Route, checked: Call, args: tuple[Any, ...]) -> Callable[..., Any]:
    """A `bprop(*inputs, output, grad)` that runs on the backend of the forward call."""
    signature = checked.signature
    name, order = route[0], route[3]
    backward = (*route[:3], order + 1)
    count = len(signature.inputs)
    # For each input, the position of its gradient among the gradient kernel's outputs, or -1.
    slots = tuple(
        signature.gradients.index(key) if key in signature.gradients else -1
        for key in signature.inputs
    )
    several = len(signature.gradients) > 1

    def adjoint(inputs: tuple[Any, ...], grad: Any) -> tuple[Any, ...]:
        return (_run_backward(backward, args, (grad,)),)

    def gradient(inputs: tuple[Any, ...], grad: Any) -> tuple[Any, ...]:
        found = _run_backward(backward, args, inputs + (grad,))
        grads = found if several else (found,)
        return tuple(
            [grads[slots[i]] if slots[i] >= 0 else _no_grad(inputs[i]) for i in range(count)]
        )

    def constant(inputs: tuple[Any, ...], grad: Any) -> tuple[Any, ...]:
        return tuple([_no_grad(value) for value in inputs])

    def refuse(inputs: tuple[Any, ...], grad: Any) -> tuple[Any, ...]:
        raise RuntimeError(f"{name}: second derivatives are not supported")

    if signature.adjoint_attrs is not None:
        return _spelled_out(adjoint, count)
    return _spelled_out(gradient if signature.gradients else refuse if order else constant, count)


def _spelled_out(rule: Callable[..., Any], count: int) -> Callable[..., Any]:
    """`rule(inputs, grad)` as a `bprop`, which in a graph may not take `*args`."""

    def one(a: Any, out: Any, dout: Any) -> Any:
        return rule((a,), dout)

    def two(a: Any, b: Any, out: Any, dout: Any) -> Any:
        return rule((a, b), dout)

    def three(a: Any, b: Any, c: Any, out: Any, dout: Any) -> Any:
        return rule((a, b, c), dout)

    def four(a: Any, b: Any, c: Any, d: Any, out: Any, dout: Any) -> Any:
        return rule((a, b, c, d), dout)

    bprops: tuple[Callable[..., Any], ...] = (one, two, three, four)
    return bprops[count - 1]


_launch_backward = EagerOnly(_launch)


def _run_backward(route: Route, args: tuple[Any, ...], tensors: tuple[Any, ...]) -> Any:
    if compiling():
        return _bind_backward(route, args, *tensors)(*tensors)
    return _launch_backward(route, tensors, args)


def _no_grad(value: Tensor) -> Tensor | None:
    return ops.zeros_like(value) if compiling() else None

"""Draws a spec's samples, runs them, and measures how far two results differ.

The test suite and `python -m ms_ops check` both go through here.
"""

from __future__ import annotations

import importlib
import itertools
import pkgutil
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

import ms_ops.ops
from ms_ops import selection
from ms_ops.backends.base import Backend, counted_rows, empty_outputs, numpy_type
from ms_ops.inference import Call, infer, named_sizes
from ms_ops.schema import ABSENT, OpSpec, Sample, Signature
from ms_ops.specs import SPECS
from ms_ops.tensors import execution_mode

MODES = ("arrays", "pynative", "graph", "dynamic")

# Twice the relative error of rounding to each type: both sides of a comparison may round.
_ROUNDING = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 0.0, "float64": 0.0}


@cache
def function_of(name: str) -> Callable[..., Any]:
    """The function of `ms_ops/ops/` that a spec describes, public or not."""
    name = SPECS[name].public_name
    for found in pkgutil.iter_modules(ms_ops.ops.__path__):
        module = importlib.import_module(f"ms_ops.ops.{found.name}")
        if hasattr(module, name):
            return getattr(module, name)
    raise LookupError(f"ms_ops/ops/ has no function {name!r}")


def cast(array: np.ndarray, dtype: str) -> np.ndarray:
    with np.errstate(over="ignore"):
        if dtype == "bfloat16":
            return array.astype(np.float32).astype(numpy_type(dtype))
        return array.astype(dtype)


def widen(array: np.ndarray) -> np.ndarray:
    """Floats as float64, and other arrays as they are."""
    if array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    return array.astype(np.float64) if array.dtype.kind == "f" else array


def draw(sample: Sample, dtype: str, seed: int = 0) -> dict[str, Any]:
    """The sample's arguments, with its floats in `dtype`."""
    drawn = sample.draw(np.random.default_rng([seed, zlib.crc32(sample.name.encode())]))
    return {
        name: cast(value, dtype)
        if isinstance(value, np.ndarray) and value.dtype == np.float64
        else value
        for name, value in drawn.items()
    }


def draw_grad(output: np.ndarray, seed: int = 0) -> np.ndarray:
    """An upstream gradient for `output`."""
    return cast(np.random.default_rng(seed).normal(size=output.shape), output.dtype.name)


def has_gradient(spec: OpSpec, args: dict[str, Any]) -> bool:
    return bool(spec.gradients) and all(
        args[name].dtype.name in _ROUNDING for name in given(spec.gradients, args)
    )


def given(names: Sequence[str], args: dict[str, Any]) -> tuple[str, ...]:
    """Those of the tensors that are not None. Only they get a gradient."""
    return tuple(name for name in names if args[name] is not None)


class _Forward(nn.Cell):
    def __init__(
        self, function: Callable[..., Any], names: list[str], rest: dict[str, Any]
    ) -> None:
        super().__init__()
        self.function, self.names, self.rest = function, names, rest

    def construct(self, *tensors: Tensor) -> Any:
        named = {self.names[i]: tensors[i] for i in range(len(self.names))}
        return self.function(**named, **self.rest)


class _Product(nn.Cell):
    """A forward's first output times the last argument, which thus becomes its gradient."""

    def __init__(self, forward: _Forward) -> None:
        super().__init__()
        self.forward = forward

    def construct(self, *tensors: Tensor) -> Tensor:
        result = self.forward(*tensors[:-1])
        first = result[0] if isinstance(result, tuple) else result
        if first.dtype == ms.bfloat16:
            return first.astype(ms.float32) * tensors[-1].astype(ms.float32)
        return first * tensors[-1]


class _Backward(nn.Cell):
    def __init__(self, forward: _Forward, positions: tuple[int, ...]) -> None:
        super().__init__()
        # `mindspore.grad` cannot pick among `*tensors` by position in a graph.
        self.gradients = ops.GradOperation(get_all=True)(_Product(forward))
        self.positions = positions

    def construct(self, *tensors: Tensor) -> Any:
        gradients = self.gradients(*tensors)
        return tuple([gradients[position] for position in self.positions])


def run(
    function: Callable[..., Any],
    args: dict[str, Any],
    mode: str,
    grad: np.ndarray | None = None,
    to: tuple[str, ...] = (),
) -> list[np.ndarray]:
    """The outputs of `function(**args)` or, given `grad`, its gradients `to` those arguments.

    "graph" and "dynamic" compile a fresh `GRAPH_MODE` Cell, the second with every size unknown.
    """
    if mode == "arrays":
        return _as_list(function(**args)) if grad is None else backward(function, args, grad)()
    arrays = {name: value for name, value in args.items() if isinstance(value, np.ndarray)}
    rest = {name: value for name, value in args.items() if name not in arrays}
    tensors = [to_tensor(array) for array in arrays.values()]
    network = _Forward(function, list(arrays), rest)
    if grad is not None:
        network = _Backward(network, tuple(map(list(arrays).index, given(to, args))))
        tensors.append(to_tensor(grad))
    with execution_mode(ms.PYNATIVE_MODE if mode == "pynative" else ms.GRAPH_MODE):
        if mode == "dynamic":
            network.set_inputs(*(Tensor(shape=[None] * t.ndim, dtype=t.dtype) for t in tensors))
        return [tensor.asnumpy() for tensor in _as_list(network(*tensors))]


class _Recorder(Backend):
    """Keeps the kernel calls that it is given, and answers them with zeros."""

    name = "recorder"

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Call, list[np.ndarray]]] = []

    def bind(self, call: Call, bprop: Any) -> Callable[..., Any]:
        raise TypeError("only calls on NumPy arrays are recorded")

    def run(self, call: Call, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        self.calls.append((call, list(arrays)))
        return empty_outputs(call, np.zeros)


def kernel_calls(
    function: Callable[..., Any], args: dict[str, Any]
) -> list[tuple[Call, list[np.ndarray]]]:
    """The kernel calls that `function(**args)` makes on arrays, with their inputs. None is run."""
    recorder = _Recorder()
    with selection.using(recorder):
        function(**args)
    return recorder.calls


def stacked_sizes(signature: Signature) -> set[str]:
    """The sizes that `Counts` tie together: the number of scans, and the rows that they cut up."""
    pairs = zip(signature.inputs.values(), signature.input_sizes)
    return {name for t, rule in pairs if t.sums_to for name in (t.sums_to, *rule[0].names)}


def enlarged(args: dict[str, Any], call: Call, factor: int) -> dict[str, Any]:
    """The arguments of a kernel call, repeated so that its first input, its outputs and its
    gradients each grow `factor` times along their first axis that is not fixed. A stacked batch
    repeats its scans, and a tuple of settings with them. Sites repeat in further batches."""
    signature = call.signature
    rules = dict(zip(signature.inputs, signature.input_sizes))
    growing = [signature.input_sizes[0], *signature.output_sizes]
    growing += [rules[name] for name in signature.gradients]
    names = {name for rule in growing for name in next((s.names for s in rule if s.names), ())}
    names |= (stacked := stacked_sizes(signature))
    sizes = named_sizes(call.op, signature, call.shapes)
    sizes = {name: size * factor if name in names else size for name, size in sizes.items()}
    batches = {tensor.batches for tensor in signature.inputs.values()}

    def repeated(name: str, value: Any) -> Any:
        if name in batches:
            return value * factor
        if name not in rules or value is None:
            return value * factor if stacked and isinstance(value, tuple) else value
        if signature.inputs[name].sums_to:
            return np.tile(value, factor)
        if setting := signature.inputs[name].batches:
            step = np.eye(value.shape[1], dtype=value.dtype)[0] * args[setting]
            return np.concatenate([value + copy * step for copy in range(factor)])
        more = [(0, size.value(sizes) - now) for size, now in zip(rules[name], value.shape)]
        return np.pad(value, more, mode="wrap")

    return {name: repeated(name, value) for name, value in args.items()}


def gradient_call(
    call: Call,
    arrays: list[np.ndarray],
    grad: np.ndarray,
    outputs: Sequence[np.ndarray] | None = None,
) -> tuple[Call, list[np.ndarray]]:
    """The call of the gradient kernel that belongs to a forward call, with its inputs.

    `grad` arrives at the first differentiable output, and zeros at any other. Without the forward's
    `outputs`, zeros stand for those too.
    """
    signature = call.signature
    outputs = empty_outputs(call, np.zeros) if outputs is None else outputs
    inputs = [] if signature.adjoint_attrs is not None else list(arrays)
    inputs += [outputs[position] for position in signature.saved]
    inputs += [grad, *(np.zeros_like(outputs[i]) for i in signature.differentiable[1:])]
    shapes, dtypes = [a.shape for a in inputs], [a.dtype.name for a in inputs]
    return infer(call.op, call.signature.backward(), shapes, dtypes), inputs


def backward(
    function: Callable[..., Any], args: dict[str, Any], grad: np.ndarray
) -> Callable[[], list[np.ndarray]]:
    """What runs the gradient kernel alone, on arrays. Any forward that it needs is run now."""
    ((forward, arrays),) = [p for p in kernel_calls(function, args) if p[0].signature.gradients]
    backend, signature, outputs = selection.current_backend(), forward.signature, None
    if signature.saved or max(signature.counts) >= 0:
        outputs = counted_rows(forward, backend.run(backend.accept(forward), arrays))
    call, inputs = gradient_call(forward, arrays, grad, outputs)
    call, wanted = (
        backend.accept(call),
        [signature.inputs[n] != ABSENT for n in signature.gradients],
    )
    return lambda: list(itertools.compress(backend.run(call, inputs), wanted))


def to_tensor(array: np.ndarray) -> Tensor:
    return Tensor.from_numpy(np.array(array, order="C"))


def _as_list(result: Any) -> list[Any]:
    return list(result) if isinstance(result, tuple) else [result]


@dataclass(frozen=True)
class Difference:
    worst: float
    """The largest error, relative to the largest expected value (or to 1, if larger)."""
    failure: str | None
    """The first element that is off by more than allowed, if any is."""


def compare(actual: np.ndarray, expected: np.ndarray, tolerance: float) -> Difference:
    """Holds `actual` to an `OpSpec.tolerance`. NaN matches NaN, and integers match exactly."""
    if actual.shape != expected.shape:
        return Difference(np.inf, f"shape is {actual.shape}, expected {expected.shape}")
    rounding = _ROUNDING.get(actual.dtype.name)
    got, wanted = widen(actual), widen(expected)
    if rounding is not None:
        wanted = widen(cast(wanted, actual.dtype.name))
    differs = ~((got == wanted) | ((got != got) & (wanted != wanted)))
    if not differs.any():
        return Difference(0.0, None)
    with np.errstate(invalid="ignore", over="ignore"):
        size = np.where(np.isfinite(wanted), np.abs(wanted), 0).astype(np.float64)
        error = np.where(differs, np.abs(got.astype(np.complex128) - wanted), 0)
    error = np.where(np.isnan(error), np.inf, error)
    scale = max(1.0, size.max())
    wrong = differs if rounding is None else error > tolerance * scale + rounding * size
    worst = float(error.max() / scale)
    if not wrong.any():
        return Difference(worst, None)
    at = np.unravel_index(np.argmax(wrong), wrong.shape)
    return Difference(worst, f"element {list(map(int, at))} is {got[at]}, expected {wanted[at]}")

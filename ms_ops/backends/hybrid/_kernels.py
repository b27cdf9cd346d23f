"""Runs a kernel's entry on NumPy arrays, and does around it what hybrid functions cannot."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ms_ops.backends.base import empty_outputs
from ms_ops.backends.hybrid._dsl import Run
from ms_ops.inference import Call, named_sizes

_MODULES = [
    importlib.import_module(f"{__package__}.{module.name}")
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if not module.name.startswith("_")
]


def find_entry(kernel: str) -> Callable[..., Any]:
    for module in _MODULES:
        if hasattr(module, kernel):
            return getattr(module, kernel)
    raise LookupError(f"no hybrid function for the kernel {kernel!r}")


def interpret(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def execute(call: Call, arrays: Sequence[np.ndarray], run: Run) -> list[np.ndarray]:
    signature = call.signature
    sizes = named_sizes(call.op, signature, call.shapes)
    inputs = [
        _widened(array)
        if expected.index_range is None
        else _checked(call.op, array, expected.index_range[0], sizes[expected.index_range[1]])
        for expected, array in zip(signature.inputs.values(), arrays)
    ]
    outputs = empty_outputs(call, arrays)
    # Without channels there are still points to list and coordinates to pool.
    nothing_to_read = any(size == 0 and name != "C" for name, size in sizes.items())
    if nothing_to_read or not any(output.size for output in outputs):
        for output, expected in zip(outputs, signature.outputs.values()):
            output[...] = np.float32(expected.fill)
        return outputs
    with np.errstate(all="ignore"):  # NaN and overflow have defined results.
        results = find_entry(signature.kernel)(run, *inputs, **signature.attrs)
        for output, result in zip(outputs, results if len(outputs) > 1 else [results]):
            if output.dtype.name == "bfloat16":  # NumPy converts it to and from float32 alone.
                result = result.astype(np.float32)
            output[...] = result.reshape(output.shape)
    return outputs


def _widened(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32) if array.dtype.name in ("float16", "bfloat16") else array


def _checked(op: str, indices: np.ndarray, low: int, points: int) -> np.ndarray:
    """The indices as int32, or the error that the other backends have for them."""
    wrong = (indices < low) | (indices >= points)
    if wrong.any():
        at = np.unravel_index(wrong.argmax(), wrong.shape)
        raise RuntimeError(
            f"{op}: indices[{', '.join(map(str, at))}] is {indices[at]}, "
            f"out of range for {points} points{' (-1 is padding)' if low < 0 else ''}"
        )
    return indices.astype(np.int32)

"""Runs a kernel's entry on NumPy arrays, and does around it what hybrid functions cannot."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ms_ops.backends.base import empty_outputs
from ms_ops.backends.hybrid._dsl import Run
from ms_ops.inference import Call, named_sizes
from ms_ops.schema import ABSENT, Input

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
        _prepared(call.op, name, expected, array, sizes)
        for (name, expected), array in zip(signature.inputs.items(), arrays)
    ]
    outputs = empty_outputs(call, np.zeros)
    if not any(output.size for output in outputs):
        return outputs
    with np.errstate(all="ignore"):  # NaN and overflow have defined results.
        found = find_entry(signature.kernel)(run, *inputs, **signature.attrs)
        results = found if len(outputs) > 1 else [found]
        for output, result, count in zip(outputs, results, signature.counts, strict=True):
            if result is None:
                continue
            if output.dtype.name == "bfloat16":  # NumPy converts it to and from float32 alone.
                result = result.astype(np.float32)
            rows = (
                output if count < 0 or result.size == output.size else output[: results[count][0]]
            )
            rows[...] = result.reshape(rows.shape)
    return outputs


def _prepared(
    op: str, name: str, expected: Input, array: np.ndarray, sizes: Mapping[str, int]
) -> np.ndarray | None:
    """The array as an entry takes it, or the error that `cpu` has for it."""
    if expected == ABSENT:
        return None
    if expected.index_range is not None:
        return _indices(op, array, expected.index_range[0], sizes[expected.index_range[1]])
    if expected.sums_to:
        _check_counts(f"{op}: {name}", array, expected.sums_to, sizes[expected.sums_to])
    return array.astype(np.float32) if array.dtype.name in ("float16", "bfloat16") else array


def _check_counts(subject: str, counts: np.ndarray, size: str, total: int) -> None:
    wrong = counts[(counts < 0) | (counts > total)]
    if wrong.size:
        raise RuntimeError(f"{subject} holds {wrong[0]}, but a count is from 0 to {size} = {total}")
    if counts.sum() != total:
        raise RuntimeError(f"{subject} adds up to {counts.sum()}, but {size} is {total}")


def _indices(op: str, indices: np.ndarray, low: int, points: int) -> np.ndarray:
    wrong = (indices < low) | (indices >= points)
    if wrong.any():
        at = np.unravel_index(wrong.argmax(), wrong.shape)
        raise RuntimeError(
            f"{op}: indices[{', '.join(map(str, at))}] is {indices[at]}, "
            f"out of range for {points} points{' (-1 is padding)' if low < 0 else ''}"
        )
    return indices.astype(np.int32)

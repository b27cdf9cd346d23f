"""Checks the kinds of a call's arguments, before any spec looks at their values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from mindspore import Tensor

from ms_ops._mindspore.graphs import tracing
from ms_ops.schema import OpSpec

# A range has six numbers. Anything longer is a tensor in a setting's place, unless it is a vector
# of integers that could hold one for each scan of a batch.
_MOST_NUMBERS = 6
_MOST_SCANS = 4096


def plain(name: str, value: Any, argument: str = "a setting") -> Any:
    """A setting with NumPy's and MindSpore's numbers as Python's, and sequences as tuples."""
    if type(value) in (int, float, bool, str) or value is None:
        return value
    if isinstance(value, (tuple, list)):
        return tuple([plain(name, item, argument) for item in value])
    if isinstance(value, Tensor) and tracing():
        raise TypeError(f"{name}: in a trace, sizes, thresholds and modes cannot be Tensors")
    if isinstance(value, (np.generic, np.ndarray, Tensor)) and value.size <= _MOST_NUMBERS:
        return plain(name, value.tolist())
    if isinstance(value, (np.ndarray, Tensor)) and value.ndim == 1 and value.size <= _MOST_SCANS:
        items = value.tolist()
        if type(items[0]) is int:
            return tuple(items)
    for kind in (int, float, str):
        if isinstance(value, kind):
            return value
    got = type(value).__name__
    if isinstance(value, (np.ndarray, Tensor)):
        got = (
            f"an array of shape {value.shape}; "
            f"an array holds at most {_MOST_NUMBERS}, or {_MOST_SCANS} integers"
        )
    raise TypeError(f"{name}: {argument} takes numbers or a string, got {got}")


def plain_each(name: str, **values: Any) -> list[Any]:
    return [plain(name, value, argument) for argument, value in values.items()]


def plain_settings(spec: OpSpec, values: Sequence[Any]) -> list[Any]:
    """The arguments of the spec's `describe`, after the ranks."""
    return [plain(spec.public_name, value, spec.settings[i]) for i, value in enumerate(values)]


def are_tensors(spec: OpSpec, values: Sequence[Any]) -> bool:
    """True for Tensors and False for NumPy arrays. Anything else, or a mixture, raises."""
    name, tensors, arrays = spec.public_name, [], []
    for argument, value in zip(spec.tensors, values, strict=True):
        if isinstance(value, Tensor):
            tensors.append(argument)
        elif isinstance(value, np.ndarray) and not isinstance(value, np.ma.MaskedArray):
            arrays.append(argument)
        elif value is not None or argument not in spec.optional:
            got = type(value).__name__
            raise TypeError(f"{name}: {argument} must be a Tensor or a NumPy array, got {got}")
    if tensors and arrays:
        tensor, array = tensors[0], arrays[0]
        raise TypeError(
            f"{name}: {tensor} is a Tensor but {array} is a NumPy array; pass one kind, "
            f"converting with mindspore.Tensor({array}) or {tensor}.asnumpy()"
        )
    return bool(tensors)

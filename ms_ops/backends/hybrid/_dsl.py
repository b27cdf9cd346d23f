"""What the hybrid functions are written with.

Each kernel has an entry of its name, `entry(run, *inputs, **attrs)`, which lays the arrays out and
passes them to `run` with a `@kernel` function. Floats arrive as float32 or float64.

A `@kernel` function first names its sizes and allocates its tensors, which start as zeros, and then
loops. So that it compiles, the loops keep to MindSpore's Hybrid DSL: no `while`, `break`,
`continue` or `not`, no loop bound that depends on data, and one type to a variable. Beyond that
they may use numeric constants of their module, and call helpers that end in their only `return`.

Three things differ once compiled. `and` and `or` evaluate both sides, so they cannot guard an
index. Arithmetic needs both sides in one type, and a float literal is a float64. A comparison with
NaN may come out either way, so each one that could meet NaN stands beside an explicit test.

An operator that does not fit that language is written as one `@interpreted` function instead.

Any axis may be empty, unless all the outputs are. Indices and counts have been checked. An optional
tensor that was left out arrives as None, and None will do as its gradient. A counted output may be
given as just its counted rows.
"""

from __future__ import annotations

from collections.abc import Callable
from math import isfinite, isinf
from typing import Any

import numpy as np
from mindspore.ops import kernel

Array = np.ndarray
Run = Callable[..., Any]
"""`run(function, *arguments)` interprets or compiles. Arguments are arrays and plain integers."""

# `@kernel` puts MindSpore's own in their place.
output_tensor = allocate = np.zeros
float64: Any = np.float64


def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes the entry of a hybrid function that is never compiled, and so may use all of NumPy.

    It has its kernel's name, and takes the inputs and then the attributes, in their order.
    """
    hybrid = kernel(function)

    def entry(run: Run, /, *inputs: Array, **attrs: Any) -> Any:
        return hybrid(*inputs, *attrs.values())

    entry.is_interpreted = True  # type: ignore[attr-defined]
    return entry


def is_interpreted(entry: Callable[..., Any]) -> bool:
    return hasattr(entry, "is_interpreted")


def common_type(*arrays: Array) -> list[Array]:
    """The arrays in the widest type among them."""
    dtype = np.result_type(*arrays)
    return [array.astype(dtype, copy=False) for array in arrays]


def is_number(value: float) -> bool:
    """Anything but NaN."""
    return isfinite(value) or isinf(value)


def is_finite(point: Array) -> bool:
    return isfinite(point[0]) and isfinite(point[1]) and isfinite(point[2])


def clamp(value: Any, low: Any, high: Any) -> Any:
    return min(max(value, low), high)


def squared_distance(point: Array, other: Array) -> Any:
    """Every backend rounds in this order, since one rounding can change a pick."""
    dx = point[0] - other[0]
    dy = point[1] - other[1]
    dz = point[2] - other[2]
    return (dx * dx + dy * dy) + dz * dz

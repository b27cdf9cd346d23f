"""Checks of plain arguments. Each returns the value as a kernel attribute."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ms_ops.sizes import MAX_AXIS


def flag(name: str, value: Any) -> int:
    if not isinstance(value, (int, np.bool_, np.integer)) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return int(value)


def integer(name: str, value: Any, low: int = 0, high: int = MAX_AXIS) -> int:
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low} to {high}, got {value}")
    return value


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, (int, float)) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low:g} to {high:g}, got {value}")
    return float(value)


def choice(name: str, value: Any, choices: Sequence[str]) -> int:
    """The position of `value` among `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return choices.index(value)


def z_center(z_origin: Any) -> int:
    """1 where a box's z is its centre, 0 where it is its bottom."""
    return choice("z_origin", z_origin, ("bottom", "center"))

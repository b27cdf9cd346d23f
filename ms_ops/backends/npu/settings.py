"""Passes a launch's float attributes, such as radii and thresholds, as one small tensor.

An eager `ops.Custom` takes nothing but Tensors, so attributes cost a compiled graph for each value.
The op type `<kernel>_with_settings` takes the floats as a last input instead, in their order, with
a tuple's items in a row. `aicore/common/settings.h` reads them.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ms_ops.schema import Attr, Input, Signature


def _floats(value: Attr) -> tuple[float, ...]:
    items = value if isinstance(value, tuple) else (value,)
    return tuple(item for item in items if isinstance(item, float))


def values(step: Signature) -> tuple[float, ...]:
    """What the tensor holds."""
    return tuple(item for value in step.attrs.values() for item in _floats(value))


def as_array(floats: tuple[float, ...]) -> np.ndarray:
    """Rounded as CANN rounds an attribute: a value past float32's range becomes infinite."""
    with np.errstate(over="ignore"):
        return np.array(floats, np.float32)


def variants(step: Signature) -> list[Signature]:
    """The step, and then, if it has floats, its twin that takes them as a tensor."""
    count = len(values(step))
    if count == 0:
        return [step]
    twin = replace(
        step,
        kernel=f"{step.kernel}_with_settings",
        inputs={**step.inputs, "settings": Input(str(count), ("float32",))},
        attrs={name: value for name, value in step.attrs.items() if not _floats(value)},
        adjoint_attrs=None,
    )
    return [step, twin]

"""The one step of a sequence that is no op type of ours: MindSpore's `MatMul`, on float32.

On a chip it runs on the cube unit. A sequence must give it no empty matrix.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ms_ops.schema import Input, Output, Signature

KERNEL = "MatMul"


def step(
    a: str, b: str, product: str, transpose_a: bool = False, transpose_b: bool = False
) -> Signature:
    """Takes the names of the tensors. Its attributes are the arguments of `ops.MatMul`."""
    inputs = {
        a: Input("J I" if transpose_a else "I J", ("float32",)),
        b: Input("K J" if transpose_b else "J K", ("float32",)),
    }
    attrs = {"transpose_a": int(transpose_a), "transpose_b": int(transpose_b)}
    return Signature(KERNEL, inputs, {product: Output("I K", "float32")}, attrs)


def on_arrays(attrs: Iterable[object], a: np.ndarray, b: np.ndarray) -> np.ndarray:
    transpose_a, transpose_b = attrs
    with np.errstate(all="ignore"):
        return (a.T if transpose_a else a) @ (b.T if transpose_b else b)

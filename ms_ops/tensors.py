"""MindSpore's Tensors and types beside NumPy's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import mindspore as ms
import numpy as np
from mindspore import Tensor

from ms_ops.schema import ITEM_BYTES

Array = TypeVar("Array", Tensor, np.ndarray)

MS_DTYPES = {name: getattr(ms, "bool_" if name == "bool" else name) for name in ITEM_BYTES}
_DTYPE_NAMES = {dtype: name for name, dtype in MS_DTYPES.items()}


def dtype_name(dtype: Any) -> str:
    """NumPy's name for a MindSpore type."""
    return _DTYPE_NAMES.get(dtype) or str(dtype).lower()


def dense(array: np.ndarray) -> np.ndarray:
    """Row-major, aligned and in the machine's byte order; a copy only if need be."""
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative and type(array) is np.ndarray:
        return array  # `np.require` takes microseconds to see that.
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    return np.require(array, native, ["C", "A", "E"])


@contextmanager
def execution_mode(mode: int) -> Iterator[None]:
    """Sets `GRAPH_MODE` or `PYNATIVE_MODE` for a block."""
    previous = ms.get_context("mode")
    ms.set_context(mode=mode)
    try:
        yield
    finally:
        ms.set_context(mode=previous)

"""What differs between NumPy arrays, eager Tensors and Tensors in a graph being compiled."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops
from mindspore.graph.jit_context import jit_context

from ms_ops.schema import ITEM_BYTES

Array = TypeVar("Array", Tensor, np.ndarray)

MS_DTYPES = {name: getattr(ms, "bool_" if name == "bool" else name) for name in ITEM_BYTES}
_DTYPE_NAMES = {dtype: name for name, dtype in MS_DTYPES.items()}


def dtype_name(dtype: Any) -> str:
    """NumPy's name for a MindSpore type."""
    return _DTYPE_NAMES.get(dtype) or str(dtype).lower()


@contextmanager
def execution_mode(mode: int) -> Iterator[None]:
    """Sets `GRAPH_MODE` or `PYNATIVE_MODE` for a block."""
    previous = ms.get_context("mode")
    ms.set_context(mode=mode)
    try:
        yield
    finally:
        ms.set_context(mode=previous)


class CompileTime(ops.PrimitiveWithInfer):
    """A function that runs while a graph compiles, on what is known of its arguments.

    Unlike `constexpr` it sees each argument's `shape`, `dtype` and `value`, so it can read the
    shapes of Tensors that are not constant. It runs at every compilation, since its answer may
    depend on the selected backend.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(f"ms_ops.{function.__name__}")
        self.set_const_prim(True)
        self.add_prim_attr("constexpr_prim", True)
        self.add_prim_attr("forbid_reuse_result", True)
        self.function = function

    def __infer__(self, *args: dict[str, Any]) -> dict[str, Any]:
        return {"dtype": None, "shape": None, "value": self.function(*args)}

    def __call__(self, *args: Any) -> Any:
        """Outside a graph there is nothing to compile."""
        return None


class EagerOnly(ops.Primitive):
    """A function that the graph compiler does not look into.

    It parses every function that a `bprop` names, even in a branch that it then drops.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(f"ms_ops.{function.__name__}")
        self.function = function

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)


@CompileTime
def compiling() -> bool:
    """True in a graph, and None when called eagerly."""
    return True


def tracing() -> bool:
    """Whether `jit` is tracing this eager call. It would keep NumPy's work as a constant."""
    return jit_context() is not None


def placeholder(like: Array) -> Array:
    """A one-element stand-in for an absent tensor, of the same kind as `like`."""
    if compiling():
        return Tensor([0], ms.int32)
    return _unused_tensor() if isinstance(like, Tensor) else np.zeros(1, np.int32)


@cache
def _unused_tensor() -> Tensor:
    return Tensor(np.zeros(1, np.int32))


def head(values: Array, count: Any) -> Array:
    """The first `count[0]` values, for a `count` that a kernel produced."""
    if compiling():
        # Under `grad`, MindSpore can slice only by an int64.
        return ops.stop_gradient(values[: count.astype(ms.int64)[0]])
    if isinstance(values, Tensor) and tracing():
        # A trace cannot slice by a Tensor.
        return ops.masked_select(values, Tensor(np.arange(len(values), dtype=np.int32)) < count)
    if isinstance(values, Tensor):
        # A slice by MindSpore's own operator would cost more than most kernels.
        return Tensor.from_numpy(values.asnumpy()[: count.asnumpy()[0]].copy())
    return values[: count[0]].copy()

"""What a backend provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor

from ms_ops._mindspore import eager, storing
from ms_ops._mindspore.custom import Bprop
from ms_ops._mindspore.names import private
from ms_ops._mindspore.precision import without_casts
from ms_ops.inference import Call
from ms_ops.schema import OpSpec

Allocate = Callable[[tuple[int, ...], Any], np.ndarray]
"""From a shape and a type to an array that need not be cleared."""

_MOST_ROOM = 8  # Counted rows hold on to at most this many times their own size.


class Backend(ABC):
    name: str

    missing_dtypes: tuple[str, ...] = ()
    """The types that this backend refuses."""

    arrays_go_to: str | None = None
    """The backend that runs NumPy arrays in its place."""

    checks_values = True
    """Whether its kernels raise on bad values in a tensor. A chip's cannot."""

    cacheable = False
    """Whether a graph of its primitives, out of MindSpore's compile cache, still runs, and notices
    that the process asked for another backend."""

    def __init__(self, soc: str | None = None) -> None:
        self.soc = soc

    @classmethod
    def why_unavailable(cls) -> str | None:
        """Why this backend cannot run here and what to do about it, or None if it can."""
        return None

    def interprets(self, spec: OpSpec) -> bool:
        """Whether the operator runs here as its hybrid function's plain Python."""
        return False

    def lacks(self, spec: OpSpec) -> bool:
        """Whether it has no kernel for the operator, and so refuses it."""
        return False

    def accept(self, call: Call) -> Call:
        """Returns `call`, unless it holds a type that this backend lacks."""
        for name, dtype in zip(call.signature.inputs, call.dtypes):
            if dtype in self.missing_dtypes:
                where = self.soc or f"backend {self.name!r}"
                raise TypeError(f"{call.op}: {name} is {dtype}, which {where} lacks; use float32")
        return call

    def accept_in_graph(self, call: Call) -> Call:
        """Like `accept`, and refuses a graph that would be stored in a form that cannot hold it."""
        if storing.export_format() == "onnx":
            raise RuntimeError(
                f"{call.op}: ONNX cannot hold this operator, and no runtime could load the file; "
                'export with file_format="MINDIR"'
            )
        if not self.cacheable and storing.goes_to_compile_cache():
            raise RuntimeError(
                f"{call.op}: a graph on backend {self.name!r} cannot go into the compile cache; "
                "unset MS_COMPILER_CACHE_ENABLE, or choose 'cpu'"
            )
        return self.accept(call)

    @abstractmethod
    def bind(self, call: Call, bprop: Bprop) -> Callable[..., Any]:
        """A primitive or function that takes the call's Tensors, eagerly and in a graph.

        It returns one Tensor or a tuple of them, uncut, and has `bprop(*inputs, output, grad)` as
        its gradient. It is asked for once per shape, under a lock. Calls with the same `op` and
        `signature` have interchangeable `bprop`s.
        """

    @abstractmethod
    def run(self, call: Call, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The uncut outputs for dense NumPy arrays. It may not use MindSpore's runtime."""

    def launch(self, call: Call, tensors: Sequence[Tensor]) -> list[Tensor]:
        """The outputs for eager Tensors, cut to their counted rows, and without a gradient."""
        with eager.launch_lock, without_casts():
            found = _bound(self, call)(*tensors)
            outputs = found if isinstance(found, tuple) else (found,)
            return [
                output if count < 0 else _first_rows(call, output, outputs[count])
                for output, count in zip(outputs, call.signature.counts)
            ]


def device_backend() -> str:
    """The backend that goes with MindSpore's device."""
    return "ascend" if ms.get_context("device_target") == "Ascend" else "cpu"


@lru_cache(512)
def _bound(backend: Backend, call: Call) -> Callable[..., Any]:
    return backend.bind(call, None)


def _first_rows(call: Call, values: Tensor, count: Tensor) -> Tensor:
    return Tensor.from_numpy(_head(call, values.asnumpy(), count.asnumpy()).copy())


def _head(call: Call, values: np.ndarray, count: np.ndarray) -> np.ndarray:
    rows = count.item()
    if not 0 <= rows <= len(values):
        raise RuntimeError(f"{call.op}: the kernel counted {rows} of {len(values)} rows")
    return values[:rows]


def numpy_type(name: str) -> Any:
    return private("bfloat16") if name == "bfloat16" else name


def empty_outputs(call: Call, allocate: Allocate = np.empty) -> list[np.ndarray]:
    pairs = zip(call.out_shapes, call.out_dtypes)
    return [allocate(shape, numpy_type(dtype)) for shape, dtype in pairs]


def counted_rows(
    call: Call, outputs: Sequence[np.ndarray], allocate: Allocate = np.empty
) -> list[np.ndarray]:
    """The outputs without the rows that do not count.

    A copy lets go of the room that those took, but costs as much as some kernels. So it is made
    only where they are nearly all of an output.
    """
    results = list(outputs)
    for position, count in enumerate(call.signature.counts):
        if count >= 0:
            results[position] = rows = _head(call, outputs[position], outputs[count])
            if _MOST_ROOM * len(rows) < len(outputs[position]):
                results[position] = allocate(rows.shape, rows.dtype)
                results[position][...] = rows
    return results

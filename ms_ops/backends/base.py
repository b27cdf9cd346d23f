"""What a backend provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ms_ops.inference import Call
from ms_ops.schema import OpSpec


class Backend(ABC):
    name: str

    missing_dtypes: tuple[str, ...] = ()
    """The types that this backend refuses."""

    def __init__(self, soc: str | None = None) -> None:
        self.soc = soc

    @classmethod
    def why_unavailable(cls) -> str | None:
        """Why this backend cannot run here and what to do about it, or None if it can."""
        return None

    def interprets(self, spec: OpSpec) -> bool:
        """Whether the operator runs here as its hybrid function's plain Python."""
        return False

    def accept(self, call: Call) -> Call:
        """Returns `call`, unless it holds a type that this backend lacks."""
        for name, dtype in zip(call.signature.inputs, call.dtypes):
            if dtype in self.missing_dtypes:
                where = self.soc or f"backend {self.name!r}"
                raise TypeError(f"{call.op}: {name} is {dtype}, which {where} lacks; use float32")
        return call

    @abstractmethod
    def bind(self, call: Call, bprop: Callable[..., Any]) -> Callable[..., Any]:
        """A primitive, Cell or function that takes the call's Tensors, eagerly and in a graph.

        It returns one Tensor or a tuple of them, and has `bprop(*inputs, output, grad)` as its
        gradient. It is asked for once per shape, under a lock. Calls with the same `op` and
        `signature` have interchangeable `bprop`s.
        """

    @abstractmethod
    def run(self, call: Call, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The outputs for dense NumPy arrays. It may not use MindSpore's runtime."""


def empty_outputs(call: Call, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Uninitialised outputs. NumPy knows bfloat16 only as the type of an array that it is given."""
    given = dict(zip(call.dtypes, (array.dtype for array in arrays)))
    return [
        np.empty(shape, given.get(dtype, dtype))
        for shape, dtype in zip(call.out_shapes, call.out_dtypes)
    ]

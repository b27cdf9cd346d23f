"""The tuned C++ kernels."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
from mindspore import Tensor

from ms_ops._mindspore.custom import Bprop
from ms_ops.backends import aot, buffers
from ms_ops.backends.base import Backend, counted_rows, empty_outputs
from ms_ops.inference import Call
from ms_ops.tensors import dense

_MAX_THREADS = 1024


class CpuBackend(Backend):
    name = "cpu"
    cacheable = True

    def __init__(self, soc: str | None = None) -> None:
        super().__init__(soc)
        self.library = library_path(instruction_set())

    @classmethod
    def why_unavailable(cls) -> str | None:
        return None if aot.BINDING.exists() else aot.NOT_COMPILED

    def bind(self, call: Call, bprop: Bprop) -> Callable[..., Any]:
        return aot.primitive(call, bprop)

    def run(self, call: Call, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        outputs = empty_outputs(call)
        aot.launch(self.library, call, arrays, outputs)
        return outputs

    def launch(self, call: Call, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Runs on the Tensors' own memory, and on the calling thread.

        An eager `ops.Custom` would cost more than many kernels, and MindSpore would keep 36 KB for
        every shape that it met, which in training is every scan.
        """
        outputs = empty_outputs(call, buffers.empty)
        aot.launch(self.library, call, [dense(tensor.asnumpy()) for tensor in tensors], outputs)
        return [Tensor.from_numpy(rows) for rows in counted_rows(call, outputs, buffers.empty)]


def instruction_sets() -> list[str]:
    """The builds that this machine can run, fastest first."""
    return _ask_binding("ms_ops_instruction_sets").split()


@cache
def instruction_set() -> str:
    """The build in use: the one that `MS_OPS_CPU_ISA` names, or else the fastest."""
    chosen = _ask_binding("ms_ops_instruction_set")
    if chosen not in instruction_sets():
        choices = ", ".join(instruction_sets())
        raise ValueError(f"MS_OPS_CPU_ISA must be one of {choices} on this machine, got {chosen!r}")
    return chosen


def library_path(isa: str) -> str:
    return str(aot.BINDING.with_name(f"libms_ops_cpu_{isa}.so"))


def _ask_binding(function: str) -> str:
    native = getattr(aot.load(str(aot.BINDING)), function)
    native.restype = ctypes.c_char_p
    return native().decode(errors="replace")


def set_num_threads(n: int) -> None:
    """Sets how many threads the CPU kernels may use. Results do not depend on it."""
    if not isinstance(n, Integral) or isinstance(n, bool):
        raise TypeError(f"set_num_threads: n must be an integer, got {n!r}")
    if not 1 <= n <= _MAX_THREADS:
        raise ValueError(f"set_num_threads: n must be from 1 to {_MAX_THREADS}, got {n}")
    if aot.BINDING.exists():
        aot.load(library_path(instruction_set())).ms_ops_set_num_threads(int(n))


def get_num_threads() -> int:
    """How many threads the CPU kernels may use; 1 where they were not compiled.

    The default is the number of CPUs that the process is allowed, divided among the workers that
    `msrun` started on this machine.
    """
    if not aot.BINDING.exists():
        return 1
    return aot.load(library_path(instruction_set())).ms_ops_get_num_threads()

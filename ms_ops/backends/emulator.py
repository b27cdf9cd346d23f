"""The kernels of `aicore/` on the CPU, under a chip's rules. Each is compiled on first use."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ms_ops import emulator
from ms_ops._mindspore.eager import await_launches
from ms_ops.backends import aot
from ms_ops.backends.base import empty_outputs
from ms_ops.backends.npu import assembly, matmul
from ms_ops.backends.npu.backend import NpuBackend, is_empty
from ms_ops.backends.npu.plan import plan
from ms_ops.emulator import compiler
from ms_ops.inference import Call

_processes_with_tensors: set[int] = set()


class EmulatorBackend(NpuBackend):
    name = "emulator"
    soc: str

    @classmethod
    def why_unavailable(cls) -> str | None:
        return None if aot.BINDING.exists() else aot.NOT_COMPILED

    def bind_launch(self, launch: Call) -> Callable[..., Any]:
        _processes_with_tensors.add(os.getpid())
        return aot.primitive(_by_op_type(launch), None, self._library(launch))

    def run(self, call: Call, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(plan(call).chain(lambda launch: partial(self._run_launch, launch))(*arrays))

    def _run_launch(self, launch: Call, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        if launch.signature.kernel == matmul.KERNEL:
            return (matmul.on_arrays(launch.signature.attrs.values(), *arrays),)
        outputs = empty_outputs(launch)
        if not is_empty(launch):
            aot.launch(self._library(launch), _by_op_type(launch), arrays, outputs)
        return tuple(outputs)

    def _library(self, launch: Call) -> str:
        kernel = launch.signature.kernel
        return str(project(kernel).library(assembly.op_type(kernel), self.soc, launch.dtypes))


def _by_op_type(launch: Call) -> Call:
    """The launch as a device gets it: by the vendor's name, and with nobody to check its counts."""
    signature = launch.signature
    inputs = {name: replace(tensor, sums_to="") for name, tensor in signature.inputs.items()}
    kernel = assembly.op_type(signature.kernel)
    return replace(launch, signature=replace(signature, kernel=kernel, inputs=inputs))


def project(kernel: str) -> emulator.Project:
    """The kernel's folder of `aicore/`, assembled as for the vendor's build."""
    return _project(assembly.kernel_files()[kernel].parent)


@cache
def _project(folder: Path) -> emulator.Project:
    return emulator.Project(compiler.store_sources(assembly.flatten([folder])))


@contextmanager
def record_launches(trace: str | os.PathLike[str] | None = None) -> Iterator[list[Any]]:
    """Yields a list that holds, once the block ends, the emulator's launches within it.

    Each has `kernel` (the op type), `block_dim`, `gm_bytes` (read plus written),
    `scalar_gm_accesses`, `vector_calls`, `ub_bytes`, and from the cycle model `cycles`,
    `pipe_busy` and `core_work`. They rank designs, are not an NPU's timings, and cover all threads.
    With `trace`, that file gets a timeline of the cores' pipes, which Perfetto opens.

    >>> import numpy as np, ms_ops
    >>> with ms_ops.use_backend("emulator"), ms_ops.record_launches() as launches:
    ...     rotated = ms_ops.rotate(np.zeros((64, 32), np.float32), 90)
    >>> [(launch.kernel, launch.gm_bytes) for launch in launches]
    [('MsOpsRotate', 16384)]
    """
    _await_tensors()
    with emulator.record_launches(trace) as launches:
        yield launches
        _await_tensors()


def _await_tensors() -> None:
    """Launches on Tensors are asynchronous. A forked worker has none, and would hang waiting."""
    if os.getpid() in _processes_with_tensors:
        await_launches()

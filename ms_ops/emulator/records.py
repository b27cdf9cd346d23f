"""Counts of what each launch did."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from dataclasses import dataclass

from ms_ops.emulator import runtime


@dataclass(frozen=True)
class Launch:
    """One finished launch. These are counts and estimates, never an NPU's timings."""

    kernel: str
    """The operator's type."""
    block_dim: int
    gm_bytes: int
    """Read plus written."""
    scalar_gm_accesses: int
    vector_calls: int
    ub_bytes: int
    """The most that one core allocated."""
    core_work: tuple[int, ...]
    """An estimate for each core, all in one unit."""


@contextlib.contextmanager
def record_launches() -> Iterator[list[Launch]]:
    """Yields a list that holds, once the block ends, the launches of all threads within it."""
    start = runtime.library().ms_ops_emu_start_recording
    start.restype = ctypes.c_size_t
    first = ctypes.c_size_t(start())
    launches: list[Launch] = []
    try:
        yield launches
    finally:
        for record in runtime.ask("stop_recording", first):
            launches.append(Launch(**record | {"core_work": tuple(record["core_work"])}))

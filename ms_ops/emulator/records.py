"""Counts of what each launch did."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from ms_ops.emulator import runtime
from ms_ops.emulator.trace import write_trace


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
    """The modelled cycles of each core's calls, as if none overlapped."""
    cycles: int
    """The launch's modelled length, set-up included."""
    pipe_busy: dict[str, float] = field(hash=False)
    """The share of `cycles` for which "S", "V", "MTE2" and "MTE3" work, on the mean core."""


@contextlib.contextmanager
def record_launches(trace: str | os.PathLike[str] | None = None) -> Iterator[list[Launch]]:
    """Yields a list that holds, once the block ends, the launches of all threads within it.

    With `trace`, that file gets their timeline, which Perfetto opens.
    """
    start = runtime.library().ms_ops_emu_start_recording
    start.restype = ctypes.c_size_t
    launches: list[Launch] = []
    with contextlib.ExitStack() as stack:
        # Opened first, so that a bad path fails before the work and not after it.
        file = None
        if trace is not None:
            file = stack.enter_context(open(os.fspath(trace), "w", encoding="utf-8"))
        first = ctypes.c_size_t(start(file is not None))
        try:
            yield launches
        finally:
            records = runtime.ask("stop_recording", first, file is not None)
            launches += map(_launch, records)
            if file is not None:
                write_trace(records, file)


def _launch(record: dict[str, Any]) -> Launch:
    available = record["cycles"] * record["block_dim"]
    values: dict[str, Any] = record | {
        "core_work": tuple(record["core_work"]),
        "pipe_busy": {pipe: busy / available for pipe, busy in record["busy"].items()},
    }
    return Launch(*(values[each.name] for each in fields(Launch)))

"""One timed call, as the runner and the libraries' processes both see it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Calls = list[Callable[[], Any]]
"""A library's ways to do a job. Each returns the answer as arrays; the fastest counts."""


@dataclass(frozen=True)
class Job:
    op: str
    """The ms_ops function, whose argument names `args` uses."""
    args: dict[str, Any] = field(default_factory=dict)
    gradients: tuple[str, ...] = ()
    """If any, the answer is these arguments' gradients given `args["grad"]`, forward included."""
    bfloat16: str = ""
    """The argument to narrow to bfloat16, which NumPy cannot store."""
    threads: int = 0
    """0 for all cores."""
    graph: bool = False
    isa: str = ""

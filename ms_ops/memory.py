"""Refuses outputs that cannot fit, before anything is allocated."""

from __future__ import annotations

import math
import os
from functools import cache
from pathlib import Path

from ms_ops.inference import Call
from ms_ops.schema import ITEM_BYTES
from ms_ops.sizes import UNKNOWN

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_fits(call: Call) -> None:
    needed = sum(
        math.prod(1 if size == UNKNOWN else size for size in shape) * ITEM_BYTES[dtype]
        for shape, dtype in zip(call.out_shapes, call.out_dtypes)
    )
    if needed > memory_bytes():
        shapes = " and ".join(map(str, call.out_shapes))
        raise ValueError(
            f"{call.op}: an output of shape {shapes} needs {needed / 2**30:.3g} GiB, "
            f"and this machine has {memory_bytes() / 2**30:.3g} GiB of memory"
        )


@cache
def memory_bytes() -> int:
    """The machine's memory, or its container's if that is less."""
    limits = [Path(path).read_text().strip() for path in _CGROUP_LIMITS if os.path.exists(path)]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])

"""Reuses the memory of large outputs that nothing refers to any more.

The system hands out fresh pages one fault at a time, and clears each. For a kernel that mostly
copies, that takes as long as the work itself.
"""

from __future__ import annotations

import math
import weakref
from contextlib import suppress
from typing import Any

import numpy as np

from ms_ops.memory import memory_bytes

_LEAST_BYTES = 2**20  # The C library reuses smaller blocks by itself.
_IDLE_SHARE = 8  # At most this part of the machine's memory is kept idle.

# The idle blocks by `id`, oldest first. A block is released from any thread, by the garbage
# collector too, so there is no lock: taking one is a single `pop`, which only one caller wins.
_idle: dict[int, np.ndarray] = {}


def empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Like `np.empty`."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _LEAST_BYTES:
        return np.empty(shape, dtype)
    block = _take(size)
    # Every view of the result keeps this array alive, since its own base is not an array.
    loan = np.frombuffer(block.data, np.uint8, size)
    weakref.finalize(loan, _release, block).atexit = False
    return loan.view(dtype).reshape(shape)


def _take(size: int) -> np.ndarray:
    for key, block in reversed(_idle.copy().items()):
        if size <= len(block) <= size * 3 // 2:
            with suppress(KeyError):
                return _idle.pop(key)
    return np.empty(size + size // 8, np.uint8)  # With room for a slightly longer scan.


def _release(block: np.ndarray) -> None:
    total, most = 0, memory_bytes() // _IDLE_SHARE
    if len(block) > most:
        return
    _idle[id(block)] = block
    for key, each in reversed(_idle.copy().items()):
        total += len(each)
        if total > most:
            _idle.pop(key, None)

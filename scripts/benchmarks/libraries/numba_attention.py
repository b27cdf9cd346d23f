"""Deformable attention as plain loops, threaded over the queries."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit, prange


@njit(parallel=True, fastmath=True)
def attend(value: Any, shapes: Any, starts: Any, locations: Any, weights: Any) -> Any:
    batch, queries, heads, levels, points = weights.shape
    channels = value.shape[3]
    result = np.zeros((batch, queries, heads, channels), np.float32)
    half, one = np.float32(0.5), np.float32(1)
    for row in prange(batch * queries):
        b, q = row // queries, row % queries
        for h in range(heads):
            for level in range(levels):
                height, width = shapes[level, 0], shapes[level, 1]
                for p in range(points):
                    x = locations[b, q, h, level, p, 0] * np.float32(width) - half
                    y = locations[b, q, h, level, p, 1] * np.float32(height) - half
                    left, top = int(np.floor(x)), int(np.floor(y))
                    for i in range(max(top, 0), min(top + 2, height)):
                        along_y = weights[b, q, h, level, p] * (one - abs(y - np.float32(i)))
                        for k in range(max(left, 0), min(left + 2, width)):
                            share = along_y * (one - abs(x - np.float32(k)))
                            pixel = starts[level] + i * width + k
                            for c in range(channels):
                                result[b, q, h, c] += share * value[b, pixel, h, c]
    return result

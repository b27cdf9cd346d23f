"""Greedy suppression by the distance between centres."""

from __future__ import annotations

import numpy as np

from ms_ops.backends.hybrid._dsl import Array, interpreted


@interpreted
def circle_nms(dets: Array, thresh: float, post_max_size: int) -> tuple[Array, Array]:
    # A stable sort puts the lowest index first on ties, and NumPy puts NaN last.
    waiting = np.argsort(-dets[:, 2], kind="stable")
    keep: list[int] = []
    while len(waiting) and len(keep) < post_max_size:
        keep.append(waiting[0])
        dx, dy = (dets[waiting[1:], :2] - dets[waiting[0], :2]).T
        distance_sq = (dx * dx + dy * dy).astype(np.float64)
        waiting = waiting[1:][~(np.isfinite(distance_sq) & (distance_sq <= thresh))]
    return np.array(keep, np.int64), np.array([len(keep)], np.int32)

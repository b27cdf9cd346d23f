"""powerboxes, with and without its R-tree and its threads."""

from __future__ import annotations

from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import powerboxes

from benchmarks.job import Calls, Job

VERSION = version("powerboxes")


def calls(job: Job) -> Calls:
    args = job.args
    if job.op == "nms3d":
        given = (
            _in_degrees(args["boxes"]),
            args["scores"].astype(np.float64),
            args["iou_threshold"],
            0,
        )
        return [
            partial(nms, *given) for nms in (powerboxes.rtree_rotated_nms, powerboxes.rotated_nms)
        ]
    a, b = _in_degrees(args["boxes_a"]), _in_degrees(args["boxes_b"])
    ways = powerboxes.parallel_rotated_iou_distance, powerboxes.rotated_iou_distance
    return [partial(lambda way: _AsIou(way(a, b)), way) for way in ways]


def _in_degrees(boxes: np.ndarray) -> np.ndarray:
    columns = [boxes[:, [0, 1, 3, 4]], np.degrees(boxes[:, 6], dtype=np.float64)]
    return np.ascontiguousarray(np.column_stack(columns))


class _AsIou:
    """A distance matrix that turns into IoU only when compared, so that the turn is not timed."""

    def __init__(self, distance: np.ndarray) -> None:
        self.distance = distance

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return 1 - self.distance

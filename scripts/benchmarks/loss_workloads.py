"""The IoU loss: a detector's proposals, each paired with the object that it was drawn from."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from benchmarks.job import Job
from benchmarks.scenes import jittered
from benchmarks.workloads import Jobs, Workload, with_gradients


def pairs(j: Jobs, count: int = 4096, with_heights: bool = False) -> Job:
    rng, objects = j.rng(), j.scenes.objects
    wanted = objects[rng.integers(len(objects), size=count)]
    both = np.stack([jittered(wanted, rng), wanted])[:, None]
    if with_heights:
        return Job("diff_iou_rotated_3d", {"box3d1": both[0], "box3d2": both[1]})
    box1, box2 = np.ascontiguousarray(both[..., [0, 1, 3, 4, 6]])
    return Job("diff_iou_rotated_2d", {"box1": box1, "box2": box2})


def _step(j: Jobs, copies: int = 1) -> Job:
    return with_gradients(pairs(j, 4096 * copies), "box1", "box2")


def targets(j: Jobs) -> list[Workload]:
    return [
        Workload("diff_iou_rotated_2d 4,096 pairs, gradients", lambda: _step(j), ("torch",), 10)
    ]


def growth(j: Jobs) -> dict[str, Callable[[int], Job]]:
    """Each job at `n` times its size."""
    return {"diff_iou_rotated_2d with gradients": lambda n: _step(j, n)}

"""The workloads of deformable attention, at the sizes of Deformable DETR and BEVFormer."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.job import Job
from benchmarks.workloads import Jobs, Workload, with_gradients

HEADS, CHANNELS = 8, 32
SPREAD_PIXELS = 2
GRADIENTS = ("value", "sampling_locations", "attention_weights")
Levels = Sequence[tuple[int, int]]


def _attend(j: Jobs, levels: Levels, places: np.ndarray, points: int) -> Job:
    """`places` is `[B, Q, 2]`: the x and y that each query's samples lie around."""
    shapes = np.array(levels, np.int32)
    areas = shapes.prod(axis=1, dtype=np.int32)
    each = (*places.shape[:2], HEADS, len(levels), points)
    locations = j.rng().standard_normal((*each, 2), np.float32)
    locations *= SPREAD_PIXELS / shapes[:, None, ::-1]
    locations += places[:, :, None, None, None]
    weights = j.values(each)
    args = {
        "value": j.values((len(places), int(areas.sum()), HEADS, CHANNELS)),
        "value_spatial_shapes": shapes,
        "value_level_start_index": areas.cumsum(dtype=np.int32) - areas,
        "sampling_locations": locations,
        "attention_weights": weights / weights.sum(axis=(3, 4), keepdims=True),
    }
    return Job("multi_scale_deformable_attn", args)


def _centres(levels: Levels) -> np.ndarray:
    """The x and y of every pixel."""
    grids = [
        np.meshgrid(*((np.arange(side) + 0.5) / side for side in each[::-1])) for each in levels
    ]
    return np.vstack([np.stack(grid, axis=-1).reshape(-1, 2) for grid in grids])


def encoder(j: Jobs, height: int = 100, width: int = 167) -> Job:
    """Every pixel of four levels is a query."""
    levels = [(-(-height // stride), -(-width // stride)) for stride in (1, 2, 4, 8)]
    return _attend(j, levels, _centres(levels)[None], 4)


def cameras(j: Jobs) -> Job:
    """BEVFormer-tiny's spatial cross-attention."""
    return _attend(j, [(15, 25)], j.values((6, 604, 2)), 8)


def bev(j: Jobs, side: int = 200) -> Job:
    """BEVFormer's temporal self-attention, on the last frame's map and this one's."""
    levels = [(side, side)]
    return _attend(j, levels, np.stack([_centres(levels)] * 2), 4)


def targets(j: Jobs) -> list[Workload]:
    peers = ("numba", "openvino", "torch")
    return [
        Workload("multi_scale_deformable_attn 22,223 queries", lambda: encoder(j), peers, 2),
        Workload(
            "multi_scale_deformable_attn with its gradients",
            lambda: with_gradients(encoder(j), *GRADIENTS),
            ("torch",),
            12,
        ),
        Workload("multi_scale_deformable_attn 6 cameras", lambda: cameras(j), peers, 2),
    ]


def growth(j: Jobs) -> dict[str, Callable[[int], Job]]:
    """Each job at `n` times its size. Tenfold, the second is BEVFormer-base's."""
    return {
        "multi_scale_deformable_attn": lambda n: encoder(j, 100 * n),
        "multi_scale_deformable_attn with its gradients": lambda n: with_gradients(
            bev(j, round(200 * (n / 10) ** 0.5)), *GRADIENTS
        ),
    }

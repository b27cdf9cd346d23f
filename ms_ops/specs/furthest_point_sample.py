"""Furthest-point sampling, from coordinates or from a distance matrix."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ms_ops.schema import Floats, OpSpec, Output, Points, Ranks, Sample, Signature
from ms_ops.specs import _arguments as check
from ms_ops.specs._clouds import Cloud, dwindling, lattice, scattered, vast


def _describe(with_dist: bool, ranks: Ranks, num_points: Any) -> Signature:
    count = check.integer("num_points", num_points)
    return Signature(
        "furthest_point_sample_with_dist" if with_dist else "furthest_point_sample",
        {"points_dist": Floats("B N N")} if with_dist else {"points_xyz": Points("B N")},
        {"indices": Output("B num_points", "int32")},
        {"num_points": count},
        picks_from="N",
    )


def _sample(name: str, cloud: Cloud, batch: int, count: int, picks: int) -> Sample:
    return Sample(name, lambda rng: {"points_xyz": cloud(rng, batch, count), "num_points": picks})


def _matrix_sample(name: str, cloud: Cloud, batch: int, count: int, picks: int) -> Sample:
    def draw(rng: np.random.Generator) -> dict[str, Any]:
        points = cloud(rng, batch, count)
        with np.errstate(invalid="ignore"):
            matrix = np.square(points[:, :, None] - points[:, None]).sum(-1)
        return {"points_dist": matrix, "num_points": picks}

    return Sample(name, draw)


def _draw_lawless_matrix(rng: np.random.Generator) -> dict[str, Any]:
    """Not symmetric, with negative, infinite and NaN entries, and a diagonal that is not 0."""
    matrix = rng.uniform(-0.2, 1, (3, 9, 9))
    odd = rng.random(matrix.shape) < 0.3
    matrix[odd] = rng.choice([np.nan, np.inf, -np.inf], odd.sum())
    matrix[-1] = -np.inf
    matrix[-1, 0, 0] = np.nan
    return {"points_dist": matrix, "num_points": 12}


_CLOUDS = [
    ("simd_tail", scattered, 2, 65, 12),
    ("ties_then_run_out", lattice, 2, 31, 34),
    ("not_finite", dwindling, 3, 17, 13),
    ("overflow", vast, 2, 15, 15),
    ("one_point", scattered, 1, 1, 3),
    ("no_picks", scattered, 2, 0, 0),
    ("no_batch", scattered, 0, 4, 2),
]

FURTHEST_POINT_SAMPLE = OpSpec(
    "furthest_point_sample",
    ("points_xyz",),
    partial(_describe, False),
    samples=[_sample(*row) for row in _CLOUDS],
    forms=[((3,), 1)],
)
FURTHEST_POINT_SAMPLE_WITH_DIST = OpSpec(
    "furthest_point_sample_with_dist",
    ("points_dist",),
    partial(_describe, True),
    samples=[*(_matrix_sample(*row) for row in _CLOUDS), Sample("lawless", _draw_lawless_matrix)],
    forms=[((3,), 1)],
)

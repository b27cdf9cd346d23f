"""Furthest-point sampling, from coordinates, from those and features, or from a distance matrix."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ms_ops.schema import Counts, Floats, OpSpec, Output, Points, Ranks, Sample, Signature
from ms_ops.sizes import Shape
from ms_ops.specs import _arguments as check
from ms_ops.specs._clouds import Cloud, dwindling, lattice, scattered, stacked, vast


def _describe(with_dist: bool, ranks: Ranks, num_points: Any) -> Signature:
    count = check.integer("num_points", num_points)
    return Signature(
        "furthest_point_sample_with_dist" if with_dist else "furthest_point_sample",
        {"points_dist": Floats("B N N")} if with_dist else {"points_xyz": Points("B N")},
        {"indices": Output("B num_points", "int32")},
        {"num_points": count},
        picks_from="N",
    )


def _describe_with_features(ranks: Ranks, num_points: Any) -> Signature:
    count = check.integer("num_points", num_points)
    return Signature(
        "furthest_point_sample_with_features",
        {"points_xyz": Points("B N"), "features": Floats("B C N")},
        {"indices": Output("B num_points", "int32")},
        {"num_points": count},
        picks_from="N",
    )


def _describe_stacked(ranks: Ranks, npoint: Any) -> Signature:
    """`num_points` is each scan's, or with `per_scan` the sum of `npoint`, which has `scans`."""
    per_scan = isinstance(npoint, tuple)
    if per_scan:
        each = tuple(check.integer(f"npoint[{scan}]", n) for scan, n in enumerate(npoint))
        count = check.integer("the sum of npoint", sum(each))
        counts = replace(Counts("scans", sums_to="N"), hint="npoint has one number for each scan")
    else:
        each, count, counts = (), check.integer("npoint", npoint), Counts("B", sums_to="N")
    return Signature(
        "stack_farthest_point_sample",
        {"xyz": Points("N"), "xyz_batch_cnt": counts},
        {"indices": Output("num_points" if per_scan else "B*num_points", "int32")},
        # A list attribute cannot be empty.
        {
            "per_scan": int(per_scan),
            "num_points": count,
            "scans": len(each),
            "npoint": each or (0,),
        },
        picks_from="N",
    )


def _sample(name: str, cloud: Cloud, batch: int, count: int, picks: int) -> Sample:
    return Sample(name, lambda rng: {"points_xyz": cloud(rng, batch, count), "num_points": picks})


def _stacked_sample(
    name: str, cloud: Cloud, counts: Shape, npoint: int | Shape, count_type: str = "int32"
) -> Sample:
    return Sample(
        name,
        lambda rng: {
            "xyz": stacked(cloud, rng, counts),
            "xyz_batch_cnt": np.array(counts, count_type),
            "npoint": npoint,
        },
    )


def _matrix_sample(name: str, cloud: Cloud, batch: int, count: int, picks: int) -> Sample:
    def draw(rng: np.random.Generator) -> dict[str, Any]:
        points = cloud(rng, batch, count)
        with np.errstate(invalid="ignore"):
            matrix = np.square(points[:, :, None] - points[:, None]).sum(-1)
        return {"points_dist": matrix, "num_points": picks}

    return Sample(name, draw)


def _features_sample(
    name: str, cloud: Cloud, batch: int, count: int, picks: int, channels: int = 2
) -> Sample:
    """The features are drawn as the points are, so they tie or overflow where those do."""

    def draw(rng: np.random.Generator) -> dict[str, Any]:
        points = cloud(rng, batch, count)
        features = np.concatenate([cloud(rng, batch, count) for _ in range(channels // 3 + 1)], 2)
        features = features[..., :channels].swapaxes(1, 2).copy()
        return {"points_xyz": points, "features": features, "num_points": picks}

    return Sample(name, draw)


def _draw_features_not_finite(rng: np.random.Generator) -> dict[str, Any]:
    """Beside finite points, the first among them. The features keep a type of their own."""
    features = rng.uniform(-1, 1, (2, 3, 9)).astype(np.float16)
    features[:, [2, 0, 1], [0, 4, 8]] = np.inf, np.nan, -np.inf
    return {"points_xyz": scattered(rng, 2, 9), "features": features, "num_points": 8}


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
FURTHEST_POINT_SAMPLE_WITH_FEATURES = OpSpec(
    "furthest_point_sample_with_features",
    ("points_xyz", "features"),
    _describe_with_features,
    samples=[
        *(_features_sample(*row) for row in _CLOUDS),
        _features_sample("many_channels", scattered, 1, 33, 6, channels=21),
        _features_sample("no_channels", scattered, 2, 9, 4, channels=0),
        Sample("features_not_finite", _draw_features_not_finite),
    ],
    forms=[((3, 3), 1)],
)
STACK_FARTHEST_POINT_SAMPLE = OpSpec(
    "stack_farthest_point_sample",
    ("xyz", "xyz_batch_cnt"),
    _describe_stacked,
    samples=[
        _stacked_sample("unequal", scattered, (65, 3, 18), 9),
        _stacked_sample("ties_then_run_out", lattice, (5, 31), (2, 34)),
        _stacked_sample("not_finite", dwindling, (17, 9, 4), 7),
        _stacked_sample(
            "empty_scans_int64",
            scattered,
            (0, 4, 5, 1, 0, 2, 9, 0),
            (0, 3, 0, 2, 0, 1, 4, 0),
            "int64",
        ),
        _stacked_sample("no_picks", scattered, (0, 3), 0),
    ],
    forms=[((2, 1), 1), ((2, 1), (1, 2))],
)

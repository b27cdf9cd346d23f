"""The first points within a radius of each centre."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ms_ops.schema import Attr, Counts, OpSpec, Output, Points, Ranks, Sample, Signature
from ms_ops.sizes import Shape
from ms_ops.specs import _arguments as check
from ms_ops.specs._clouds import Cloud, dirty, lattice, scattered, stacked, vast


def _attrs(min_radius: Any, max_radius: Any, sample_num: Any) -> dict[str, Attr]:
    inner = check.number("min_radius", min_radius, 0)
    outer = check.number("max_radius", max_radius, 0)
    if inner >= outer:
        raise ValueError(f"min_radius must be below max_radius, got {inner} and {outer}")
    count = check.integer("sample_num", sample_num)
    return {"min_radius": inner, "max_radius": outer, "sample_num": count}


def _describe(
    ranks: Ranks, min_radius: Any, max_radius: Any, sample_num: Any, return_counts: Any = False
) -> Signature:
    attrs = _attrs(min_radius, max_radius, sample_num)
    inputs = {"xyz": Points("B N"), "center_xyz": Points("B M")}
    outputs = {"indices": Output("B M sample_num", "int32")}
    if check.flag("return_counts", return_counts):
        outputs["counts"] = Output("B M", "int32")
        return Signature("ball_query_counted", inputs, outputs, attrs)
    return Signature("ball_query", inputs, outputs, attrs)


def _describe_stacked(
    ranks: Ranks, min_radius: Any, max_radius: Any, sample_num: Any, return_counts: Any
) -> Signature:
    check.flag("return_counts", return_counts)
    return Signature(
        "stack_ball_query",
        {
            "xyz": Points("N"),
            "center_xyz": Points("M"),
            "xyz_batch_cnt": Counts("B", sums_to="N"),
            "center_xyz_batch_cnt": Counts("B", sums_to="M"),
        },
        {"indices": Output("M sample_num", "int32"), "counts": Output("M", "int32")},
        _attrs(min_radius, max_radius, sample_num),
    )


def _sample(
    name: str, cloud: Cloud, sizes: Shape, radii: tuple[float, float], hits: int, **args: Any
) -> Sample:
    batch, points, centers = sizes
    return Sample(
        name,
        lambda rng: {
            "min_radius": radii[0],
            "max_radius": radii[1],
            "sample_num": hits,
            "xyz": cloud(rng, batch, points),
            "center_xyz": cloud(rng, batch, centers),
            **args,
        },
    )


def _stacked_sample(
    name: str,
    cloud: Cloud,
    points: Shape,
    centers: Shape,
    radii: tuple[float, float],
    hits: int,
    count_type: str = "int32",
) -> Sample:
    return Sample(
        name,
        lambda rng: {
            "min_radius": radii[0],
            "max_radius": radii[1],
            "sample_num": hits,
            "xyz": stacked(cloud, rng, points),
            "center_xyz": stacked(cloud, rng, centers),
            "xyz_batch_cnt": np.array(points, count_type),
            "center_xyz_batch_cnt": np.array(centers, count_type),
            "return_counts": True,
        },
    )


BALL_QUERY = OpSpec(
    "ball_query",
    ("xyz", "center_xyz"),
    _describe,
    samples=[
        _sample("simd_tail", scattered, (2, 65, 9), (0.0, 0.6), 5),
        _sample("on_both_radii", lattice, (2, 31, 7), (0.5, 1.0), 17),
        _sample("mostly_empty", scattered, (1, 33, 17), (0.1, 0.3), 3),
        _sample("not_finite", dirty, (2, 17, 8), (0.0, math.inf), 19),
        _sample("overflow", vast, (2, 15, 7), (0.5, 1e30), 9),
        _sample("no_points", scattered, (2, 0, 3), (0.0, 1.0), 2),
        _sample("no_centers", scattered, (2, 4, 0), (0.0, 1.0), 2),
        _sample("no_slots", scattered, (1, 4, 2), (0.0, 1.0), 0),
        _sample("counted", dirty, (2, 33, 19), (0.1, 0.7), 4, return_counts=True),
    ],
    forms=[((3, 3), 0.0, 1.0, 1), ((3, 3), 0.0, 1.0, 1, True)],
)
STACK_BALL_QUERY = OpSpec(
    "stack_ball_query",
    ("xyz", "center_xyz", "xyz_batch_cnt", "center_xyz_batch_cnt"),
    _describe_stacked,
    samples=[
        _stacked_sample("unequal", scattered, (65, 7, 18), (9, 4, 6), (0.0, 0.6), 5),
        _stacked_sample("on_both_radii", lattice, (3, 31), (7, 2), (0.5, 1.0), 17),
        _stacked_sample(
            "empty_scans_int64", scattered, (0, 9, 5, 0, 0), (2, 3, 0, 0, 1), (0.0, 1.0), 3, "int64"
        ),
        _stacked_sample("not_finite", dirty, (17, 4), (8, 5), (0.0, math.inf), 19),
        _stacked_sample("no_slots", scattered, (4, 2), (2, 1), (0.0, 1.0), 0),
    ],
    forms=[((2, 2, 1, 1), 0.0, 1.0, 1, False)],
    called_as="ball_query",
)

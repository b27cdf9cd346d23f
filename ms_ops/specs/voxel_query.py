"""The first points within a radius, among those in a window of voxels around each centre."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import Ints, OpSpec, Output, Points, Ranks, Sample, Signature
from ms_ops.sizes import Shape
from ms_ops.specs import _arguments as check
from ms_ops.specs._clouds import Cloud, dirty, lattice, scattered


def _describe(ranks: Ranks, max_range: Any, radius: Any, nsample: Any) -> Signature:
    reach = max_range if isinstance(max_range, tuple) else (max_range,) * 3
    if len(reach) != 3:
        raise ValueError(f"max_range must be an integer, or three for z, y and x, got {max_range}")
    return Signature(
        "voxel_query",
        {
            "xyz": Points("N"),
            "new_xyz": Points("M"),
            "new_coords": Ints("M 4"),
            "point_indices": Ints("B Z Y X"),
        },
        {"idx": Output("M nsample", "int32"), "empty": Output("M", "bool")},
        {
            "max_range": tuple(check.integer("max_range", each) for each in reach),
            "radius": check.number("radius", radius, 0),
            "nsample": check.integer("nsample", nsample, 1),
        },
    )


def _sample(
    name: str,
    cloud: Cloud,
    grid: Shape,
    centres: int,
    settings: tuple[Any, float, int],
    points: int = 40,
    dtype: Any = "int32",
) -> Sample:
    """About half of the cells hold a point, and some centres lie just off the grid."""

    def arguments(rng: Generator) -> dict[str, Any]:
        return {
            **dict(zip(("max_range", "radius", "nsample"), settings)),
            "xyz": cloud(rng, 1, points)[0],
            "new_xyz": cloud(rng, 1, centres)[0],
            "new_coords": rng.integers((0, -1, -2, -2), np.add(grid, 1), (centres, 4), dtype),
            "point_indices": rng.integers(-points - 1, points, grid, dtype),
        }

    return Sample(name, arguments)


VOXEL_QUERY = OpSpec(
    "voxel_query",
    ("xyz", "new_xyz", "new_coords", "point_indices"),
    _describe,
    samples=[
        _sample("windows", scattered, (3, 4, 7, 11), 33, ((1, 2, 3), 0.8, 5)),
        _sample("on_the_radius_int64", lattice, (2, 3, 5, 9), 17, (2, 0.5, 17), dtype="int64"),
        _sample("long_rows", scattered, (2, 2, 3, 41), 9, ((0, 1, 17), 1.0, 9)),
        _sample("not_finite", dirty, (2, 2, 3, 3), 17, (9, math.inf, 19)),
        _sample("no_points", scattered, (1, 2, 2, 2), 3, (1, 1.0, 2), points=0),
        _sample("no_centres", scattered, (1, 2, 2, 2), 0, (1, 1.0, 2)),
    ],
    forms=[((2, 2, 2, 4), (1, 1, 1), 1.0, 1)],
)

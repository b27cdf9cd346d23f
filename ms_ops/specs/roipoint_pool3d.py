"""A fixed number of points from each box."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import Boxes, Floats, OpSpec, Output, Points, Ranks, Sample, Signature
from ms_ops.specs import _arguments as check
from ms_ops.specs import _boxes as draw


def _describe(ranks: Ranks, num_sampled_points: Any, z_origin: Any) -> Signature:
    count = check.integer("num_sampled_points", num_sampled_points, 1)
    return Signature(
        "roipoint_pool3d",
        {"points": Points("B N"), "point_features": Floats("B N C"), "boxes3d": Boxes("B T")},
        {
            "pooled": Output("B T num_sampled_points C+3", "point_features"),
            "empty_flag": Output("B T", "int32"),
        },
        {"num_sampled_points": count, "z_center": check.z_center(z_origin)},
    )


def _arguments(
    rng: Generator, points: np.ndarray, boxes: np.ndarray, channels: int, slots: int, **args: Any
) -> dict[str, Any]:
    return {
        "points": points,
        "point_features": rng.normal(size=(*points.shape[:2], channels)),
        "boxes3d": boxes,
        "num_sampled_points": slots,
        **args,
    }


def _random(
    name: str, shape: tuple[int, int, int], channels: int, slots: int, **args: Any
) -> Sample:
    """`shape` counts scenes, points and boxes."""
    return Sample(
        name, lambda rng: _arguments(rng, *draw.scenes(rng, *shape), channels, slots, **args)
    )


def _single(rng: Generator, scene: tuple[np.ndarray, np.ndarray], slots: int) -> dict[str, Any]:
    return _arguments(rng, scene[1][None], scene[0][None], 1, slots)


ROIPOINT_POOL3D = OpSpec(
    "roipoint_pool3d",
    ("points", "point_features", "boxes3d"),
    _describe,
    samples=[
        _random("batch", (2, 129, 5), 4, 15),
        _random("few_points_center", (1, 15, 9), 17, 7, z_origin="center"),
        Sample("on_faces", lambda rng: _single(rng, draw.on_faces(), 33)),
        Sample("not_finite", lambda rng: _single(rng, draw.dirty_scene(rng, 65), 3)),
        _random("no_channels", (1, 33, 2), 0, 1),
        _random("no_points", (2, 0, 3), 2, 4),
        _random("no_boxes", (2, 5, 0), 2, 4),
        _random("no_batch", (0, 5, 3), 2, 4),
    ],
    forms=[((3, 3, 3), 1, "bottom")],
)

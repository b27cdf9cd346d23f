"""Pooling the points of each box into voxels."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import Boxes, Floats, OpSpec, Output, Points, Ranks, Sample, Signature
from ms_ops.specs import _arguments as check
from ms_ops.specs import _boxes as draw


def _describe(
    ranks: Ranks,
    out_size: Any,
    max_pts_per_voxel: Any,
    mode: Any,
    z_origin: Any,
    indices: Any,
) -> Signature:
    """The pooling kernel or, with `indices`, the one that reports which points it used."""
    sides = out_size if isinstance(out_size, tuple) else (out_size,) * 3
    if len(sides) != 3:
        raise ValueError(f"out_size must be one integer or three, got {out_size}")
    x, y, z = (check.integer("out_size", side, 1) for side in sides)
    slots = check.integer("max_pts_per_voxel", max_pts_per_voxel, 1)
    numbered = type(mode) is int and mode in (0, 1)
    attrs = {
        "out_x": x,
        "out_y": y,
        "out_z": z,
        "max_pts_per_voxel": slots,
        "mode": mode if numbered else check.choice("mode", mode, ("max", "avg")),
        "z_center": check.z_center(z_origin),
    }
    inputs = {"rois": Boxes("R"), "pts": Points("N"), "pts_feature": Floats("N C")}
    voxels = "R out_x out_y out_z"
    if check.flag("return_indices", indices):
        outputs = {
            "argmax": Output(f"{voxels} C", "int32"),
            "pts_idx_of_voxels": Output(f"{voxels} max_pts_per_voxel", "int32"),
        }
        return Signature("roiaware_pool3d_indices", inputs, outputs, attrs)
    return Signature(
        "roiaware_pool3d", inputs, {"pooled": Output(f"{voxels} C", "pts_feature")}, attrs
    )


def _random(
    name: str, shape: tuple[int, int, int], out_size: Any, yaw: float = 7.0, **args: Any
) -> Sample:
    """`shape` counts boxes, points and channels."""

    def arguments(rng: Generator) -> dict[str, Any]:
        rois = draw.random_boxes(rng, shape[0], spread=2, yaw=yaw)
        return {
            "rois": rois,
            "pts": draw.points_near(rng, rois, shape[1], out_size),
            "pts_feature": rng.normal(size=shape[1:]),
            "out_size": out_size,
            **args,
        }

    return Sample(name, arguments)


def _ties_on_faces(rng: Generator) -> dict[str, Any]:
    rois, pts = draw.on_faces()
    return {
        "rois": rois,
        "pts": pts,
        "pts_feature": rng.choice([-1.0, -0.0, 0.0], (len(pts), 3)),
        "out_size": (2, 2, 2),
        "max_pts_per_voxel": 9,
        "return_indices": True,
    }


def _not_finite(mode: str, rng: Generator) -> dict[str, Any]:
    out_size = (2, 1, 2)
    rois, pts = draw.dirty_scene(rng, 65, out_size)
    features = rng.normal(size=(len(pts), 4))
    features[:, 0] = np.nan
    features[:, 1] = rng.choice([np.nan, -np.inf], len(pts))
    features[::3, 2] = rng.choice([np.nan, np.inf], len(pts[::3]))
    return {
        "rois": rois,
        "pts": pts,
        "pts_feature": features,
        "out_size": out_size,
        "max_pts_per_voxel": 7,
        "mode": mode,
        "return_indices": True,
    }


ROIAWARE_POOL3D = OpSpec(
    "roiaware_pool3d",
    ("rois", "pts", "pts_feature"),
    _describe,
    samples=[
        _random("max", (5, 257, 9), (3, 2, 4)),
        _random("avg_center", (3, 127, 17), 2, yaw=6e4, mode="avg", z_origin="center"),
        _random("full_voxels", (3, 129, 1), (2, 1, 1), max_pts_per_voxel=4, return_indices=True),
        _random("full_voxels_avg", (2, 63, 7), (1, 2, 1), max_pts_per_voxel=3, mode=1),
        Sample("ties_on_faces", _ties_on_faces, smooth=False),
        Sample("not_finite", partial(_not_finite, "max"), smooth=False),
        Sample("not_finite_avg", partial(_not_finite, "avg"), smooth=False),
        _random("no_slots", (2, 9, 2), 1, max_pts_per_voxel=1, return_indices=True),
        _random("no_points", (2, 0, 3), 2, max_pts_per_voxel=2, return_indices=True),
        _random("no_rois", (0, 5, 3), 2),
        _random("no_channels", (2, 9, 0), 1, max_pts_per_voxel=5, return_indices=True),
    ],
    forms=[
        ((2, 2, 2), 1, 1, mode, "bottom", indices)
        for mode in ("max", "avg")
        for indices in (False, True)
    ],
    gradients=("pts_feature",),
    piecewise=("pts_feature",),
    tolerance=2e-6,  # Averages and gradients are float32 sums of tens of terms, in any order.
)

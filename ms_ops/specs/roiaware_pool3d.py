"""Pooling the points of each box into voxels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ms_ops.schema import (
    Boxes,
    Floats,
    OpSpec,
    Output,
    Points,
    Signature,
)
from ms_ops.specs import _arguments as check


def _describe(
    ranks: Sequence[int],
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
    voxels = f"R {x} {y} {z}"
    if check.flag("return_indices", indices):
        outputs = {
            "argmax": Output(f"{voxels} C", "int32", fill=-1),
            "pts_idx_of_voxels": Output(f"{voxels} {slots}", "int32"),
        }
        return Signature("roiaware_pool3d_indices", inputs, outputs, attrs)
    return Signature(
        "roiaware_pool3d", inputs, {"pooled": Output(f"{voxels} C", "pts_feature")}, attrs
    )


ROIAWARE_POOL3D = OpSpec(
    "roiaware_pool3d", ("rois", "pts", "pts_feature"), _describe, gradients=("pts_feature",)
)

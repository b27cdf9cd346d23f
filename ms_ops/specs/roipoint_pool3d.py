"""A fixed number of points from each box."""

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


def _describe(ranks: Sequence[int], num_sampled_points: Any, z_origin: Any) -> Signature:
    count = check.integer("num_sampled_points", num_sampled_points, 1)
    return Signature(
        "roipoint_pool3d",
        {"points": Points("B N"), "point_features": Floats("B N C"), "boxes3d": Boxes("B T")},
        {
            "pooled": Output(f"B T {count} C+3", "point_features"),
            "empty_flag": Output("B T", "int32", fill=1),
        },
        {"num_sampled_points": count, "z_center": check.z_center(z_origin)},
    )


ROIPOINT_POOL3D = OpSpec("roipoint_pool3d", ("points", "point_features", "boxes3d"), _describe)

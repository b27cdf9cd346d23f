"""Furthest-point sampling, from coordinates or from a distance matrix."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ms_ops.schema import (
    Floats,
    OpSpec,
    Output,
    Points,
    Signature,
)
from ms_ops.specs import _arguments as check


def _describe(with_dist: bool, ranks: Sequence[int], num_points: Any) -> Signature:
    count = check.integer("num_points", num_points)
    return Signature(
        "furthest_point_sample_with_dist" if with_dist else "furthest_point_sample",
        {"points_dist": Floats("B N N")} if with_dist else {"points_xyz": Points("B N")},
        {"indices": Output(f"B {count}", "int32")},
        {"num_points": count},
        picks_from="N",
    )


FURTHEST_POINT_SAMPLE = OpSpec("furthest_point_sample", ("points_xyz",), partial(_describe, False))
FURTHEST_POINT_SAMPLE_WITH_DIST = OpSpec(
    "furthest_point_sample_with_dist", ("points_dist",), partial(_describe, True)
)

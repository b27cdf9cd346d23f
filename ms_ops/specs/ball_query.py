"""The first points within a radius of each centre."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ms_ops.schema import (
    OpSpec,
    Output,
    Points,
    Signature,
)
from ms_ops.specs import _arguments as check


def _describe(ranks: Sequence[int], min_radius: Any, max_radius: Any, sample_num: Any) -> Signature:
    inner = check.number("min_radius", min_radius, 0)
    outer = check.number("max_radius", max_radius, 0)
    if inner >= outer:
        raise ValueError(f"min_radius must be below max_radius, got {inner} and {outer}")
    count = check.integer("sample_num", sample_num)
    return Signature(
        "ball_query",
        {"xyz": Points("B N"), "center_xyz": Points("B M")},
        {"indices": Output(f"B M {count}", "int32")},
        {"min_radius": inner, "max_radius": outer, "sample_num": count},
    )


BALL_QUERY = OpSpec("ball_query", ("xyz", "center_xyz"), _describe)

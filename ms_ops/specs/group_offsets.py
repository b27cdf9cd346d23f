"""`QueryAndGroup`'s gathers, subtraction and concatenation, as one kernel."""

from __future__ import annotations

from typing import Any

import numpy as np

from ms_ops.schema import FLOATS, Input, Ints, OpSpec, Output, Points, Ranks, Sample, Signature
from ms_ops.sizes import Shape


def _describe(ranks: Ranks, divisor: Any) -> Signature:
    with_features = ranks[3] is not None
    return Signature(
        "group_offsets",
        {
            "points": Points("B N"),
            "centers": Points("B M"),
            "indices": Ints("B M K", (0, "N")),
            "features": Input("B C N", FLOATS, like="points"),
        },
        {"grouped": Output(f"B {'C+3' if with_features else 3} M K", "points")},
        {"divisor": float(divisor), "with_features": int(with_features)},
        picks_from="N",
    )


def _sample(name: str, points: int, channels: int | None, picks: Shape, divisor: float) -> Sample:
    def draw(rng: np.random.Generator) -> dict[str, Any]:
        return {
            "points": rng.normal(size=(picks[0], points, 3)),
            "centers": rng.normal(size=(*picks[:2], 3)),
            "indices": rng.integers(points, size=picks, dtype=np.int32),
            "features": None if channels is None else rng.normal(size=(picks[0], channels, points)),
            "divisor": divisor,
        }

    return Sample(name, draw)


GROUP_OFFSETS = OpSpec(
    "group_offsets",
    ("points", "centers", "indices", "features"),
    _describe,
    samples=[
        _sample("simd_tail", 17, 5, (2, 5, 9), 0.7),
        _sample("groups_across_blocks", 40, 1, (2, 9, 31), 1.0),
        _sample("no_features", 3, None, (1, 2, 300), 2.0),
        _sample("no_channels", 3, 0, (2, 2, 1), 1.0),
        _sample("no_groups", 4, 2, (2, 0, 3), 1.0),
    ],
    forms=[((3, 3, 3, 3), 1.0), ((3, 3, 3, None), 1.0)],
    gradients=("points", "centers", "features"),
    optional=("features",),
    linear=("points",),
    added=("centers", "features"),
    tolerance=2e-6,  # The gradients are float32 sums, in any order.
    host_only=True,
)

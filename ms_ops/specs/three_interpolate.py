"""A weighted sum of three gathered features."""

from __future__ import annotations

from collections.abc import Sequence

from ms_ops.schema import (
    Floats,
    Ints,
    OpSpec,
    Output,
    Signature,
)


def _describe(ranks: Sequence[int]) -> Signature:
    return Signature(
        "three_interpolate",
        {
            "features": Floats("B C M"),
            "indices": Ints("B N 3", (0, "M")),
            "weight": Floats("B N 3"),
        },
        {"interpolated": Output("B C N", "features")},
    )


THREE_INTERPOLATE = OpSpec(
    "three_interpolate",
    ("features", "indices", "weight"),
    _describe,
    gradients=("features", "weight"),
)

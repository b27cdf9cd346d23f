"""A weighted sum of three gathered features."""

from __future__ import annotations

from typing import Any

from ms_ops.schema import Floats, Ints, OpSpec, Output, Ranks, Sample, Signature
from ms_ops.sizes import Shape


def _describe(ranks: Ranks) -> Signature:
    return Signature(
        "three_interpolate",
        {
            "features": Floats("B C M"),
            "indices": Ints("B N 3", (0, "M")),
            "weight": Floats("B N 3"),
        },
        {"interpolated": Output("B C N", "features")},
    )


def _describe_stacked(ranks: Ranks) -> Signature:
    return Signature(
        "stack_three_interpolate",
        {"features": Floats("M C"), "idx": Ints("N 3", (0, "M")), "weight": Floats("N 3")},
        {"interpolated": Output("N C", "features")},
    )


def _sample(name: str, features: Shape, targets: int, index_type: str = "int32") -> Sample:
    batch, _, sources = features

    def draw(rng: Any) -> dict[str, Any]:
        return {
            "features": rng.normal(size=features),
            "indices": rng.integers(0, sources, (batch, targets, 3)).astype(index_type),
            "weight": rng.uniform(-0.25, 1, (batch, targets, 3)),
        }

    return Sample(name, draw)


def _stacked_sample(name: str, features: Shape, targets: int, index_type: str = "int32") -> Sample:
    return Sample(
        name,
        lambda rng: {
            "features": rng.normal(size=features),
            "idx": rng.integers(0, features[0], (targets, 3)).astype(index_type),
            "weight": rng.uniform(-0.25, 1, (targets, 3)),
        },
    )


THREE_INTERPOLATE = OpSpec(
    "three_interpolate",
    ("features", "indices", "weight"),
    _describe,
    samples=[
        _sample("simd_tail", (2, 3, 7), 17),
        _sample("many_channels_int64", (1, 17, 9), 15, "int64"),
        _sample("one_source", (2, 2, 1), 9),
        _sample("no_targets", (2, 3, 4), 0),
        _sample("no_channels", (1, 0, 4), 5),
        _sample("no_batch", (0, 3, 4), 5),
    ],
    forms=[((3, 3, 3),)],
    gradients=("features", "weight"),
    linear=("features", "weight"),
    tolerance=2e-6,  # Float32 sums, in any order, of a term for each channel or target.
)
STACK_THREE_INTERPOLATE = OpSpec(
    "stack_three_interpolate",
    ("features", "idx", "weight"),
    _describe_stacked,
    samples=[
        _stacked_sample("simd_tail", (7, 3), 17),
        _stacked_sample("many_channels_int64", (9, 17), 15, "int64"),
        _stacked_sample("one_value", (1, 1), 9),
        _stacked_sample("no_targets", (4, 3), 0),
        _stacked_sample("no_channels", (4, 0), 5),
    ],
    forms=[((2, 2, 2),)],
    gradients=("features", "weight"),
    linear=("features", "weight"),
    tolerance=THREE_INTERPOLATE.tolerance,
)

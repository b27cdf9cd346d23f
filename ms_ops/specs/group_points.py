"""Gathering features by index."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ms_ops.schema import Counts, Floats, Ints, OpSpec, Output, Ranks, Sample, Signature
from ms_ops.sizes import Shape
from ms_ops.specs import _arguments as check


def _describe(picks: str, ranks: Ranks, channels_last: Any = False) -> Signature:
    last = check.flag("channels_last", channels_last)
    return Signature(
        "group_points",
        {
            "features": Floats("B N C" if last else "B C N"),
            "indices": Ints(f"B {picks}", (-1, "N")),
        },
        {"grouped": Output(f"B {picks} C" if last else f"B C {picks}", "features")},
        {"channels_last": last},
    )


def _describe_stacked(ranks: Ranks, channels_last: Any) -> Signature:
    if check.flag("channels_last", channels_last):
        raise ValueError("channels_last is for dense batches; stacked features are always [N, C]")
    return Signature(
        "stack_group_points",
        {
            "features": Floats("N C"),
            "indices": Ints("M K"),
            "features_batch_cnt": Counts("B", sums_to="N"),
            "indices_batch_cnt": Counts("B", sums_to="M"),
        },
        {"grouped": Output("M C K", "features")},
    )


def _sample(
    name: str, features: Shape, indices: Shape, low: int = 0, index_type: str = "int32", **args: Any
) -> Sample:
    points = features[1 if args.get("channels_last") else 2]
    return Sample(
        name,
        lambda rng: {
            "features": rng.normal(size=features),
            "indices": rng.integers(low, points, indices).astype(index_type),
            **args,
        },
    )


def _stacked_sample(
    name: str, points: Shape, groups: Shape, channels: int, slots: int, index_type: str = "int32"
) -> Sample:
    def draw(rng: np.random.Generator) -> dict[str, Any]:
        # Any index will do for an empty scan.
        limits = np.repeat([count or 5 for count in points], groups)[:, None]
        return {
            "features": rng.normal(size=(sum(points), channels)),
            "indices": rng.integers(-1, limits, (sum(groups), slots)).astype(index_type),
            "features_batch_cnt": np.array(points, index_type),
            "indices_batch_cnt": np.array(groups, index_type),
        }

    return Sample(name, draw)


GROUP_POINTS = OpSpec(
    "group_points",
    ("features", "indices"),
    partial(_describe, "M K"),
    samples=[
        _sample("simd_tail", (2, 3, 17), (2, 5, 9)),
        _sample("channels_last", (2, 17, 5), (2, 5, 9), -1, channels_last=True),
        _sample("padding_int64", (1, 9, 6), (1, 4, 8), -1, "int64"),
        _sample("one_point", (1, 17, 1), (1, 3, 11)),
        _sample("no_channels", (2, 4, 0), (2, 2, 3), channels_last=True),
        _sample("no_points", (1, 2, 0), (1, 2, 3), -1),
        _sample("no_batch", (0, 2, 4), (0, 2, 3)),
    ],
    forms=[((3, 3), False), ((3, 3), True)],
    gradients=("features",),
    linear=("features",),
    tolerance=1e-6,  # The gradient is a float32 sum, in any order; the rest only copies.
    large_samples=[_sample("large_cloud", (1, 32, 70_000), (1, 1024, 32))],
)
GATHER_POINTS = OpSpec(
    "gather_points",
    ("features", "indices"),
    partial(_describe, "M"),
    samples=[_sample("simd_tail", (2, 3, 17), (2, 33), -1), _sample("no_picks", (2, 3, 4), (2, 0))],
    forms=[((3, 2),)],
    gradients=("features",),
    linear=("features",),
    tolerance=1e-6,
)
STACK_GROUP_POINTS = OpSpec(
    "stack_group_points",
    ("features", "indices", "features_batch_cnt", "indices_batch_cnt"),
    _describe_stacked,
    samples=[
        _stacked_sample("unequal", (17, 2, 6), (5, 3, 1), 9, 9),
        _stacked_sample("whole_vectors", (4, 9), (2, 3), 17, 32),
        _stacked_sample("long_groups", (3, 11), (1, 2), 3, 70),
        _stacked_sample("empty_scans_int64", (0, 5, 3, 0, 0), (2, 3, 0, 0, 1), 1, 2, "int64"),
        _stacked_sample("no_slots", (3, 2), (1, 2), 4, 0),
    ],
    forms=[((2, 2, 1, 1), False)],
    gradients=("features",),
    linear=("features",),
    tolerance=GROUP_POINTS.tolerance,
    called_as="grouping_operation",
)

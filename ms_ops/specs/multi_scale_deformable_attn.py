"""A weighted sum of bilinear samples from several feature maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import Floats, Ints, OpSpec, Output, Ranks, Sample, Signature

_INPUTS = {
    "value": Floats("B S H C"),
    "value_spatial_shapes": Ints("L 2"),
    "value_level_start_index": Ints("L"),
    "sampling_locations": Floats("B Q H L P 2"),
    "attention_weights": Floats("B Q H L P"),
}


def _describe(ranks: Ranks) -> Signature:
    return Signature(
        "multi_scale_deformable_attn", _INPUTS, {"attended": Output("B Q H*C", "value")}
    )


def _sample(
    name: str,
    sizes: tuple[int, int, int, int, int],
    levels: Sequence[tuple[int, int]],
    *,
    starts: Sequence[int] = (),
    index_type: str = "int32",
    places: Sequence[float] = (),
) -> Sample:
    """`sizes` is B, Q, H, P and C. Locations are drawn from `places`, if there are any."""
    batch, queries, heads, points, channels = sizes
    shapes = np.array(levels, index_type).reshape(-1, 2)
    areas = shapes.prod(axis=1)
    first = np.array(starts or areas.cumsum() - areas, index_type)
    each = (batch, queries, heads, len(levels), points)

    def draw(rng: Generator) -> dict[str, Any]:
        return {
            "value": rng.normal(size=(batch, max(first + areas, default=0), heads, channels)),
            "value_spatial_shapes": shapes,
            "value_level_start_index": first,
            "sampling_locations": (
                rng.choice(places, (*each, 2)) if places else rng.uniform(-0.2, 1.2, (*each, 2))
            ),
            "attention_weights": rng.uniform(-0.25, 1, each),
        }

    return Sample(name, draw, smooth=not places)


_LEVELS = [(5, 7), (3, 2)]
# On a side of 4 these are the pixels' centres and edges, and the centres of those just outside.
_EIGHTHS = [step / 8 for step in range(-2, 11)]
_WILD = (np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**31, 2.0**63, 0.3, 0.45, 0.6, 0.8)

MULTI_SCALE_DEFORMABLE_ATTN = OpSpec(
    "multi_scale_deformable_attn",
    tuple(_INPUTS),
    _describe,
    samples=[
        _sample("two_levels", (2, 5, 3, 4, 9), _LEVELS),
        _sample("many_channels_int64", (1, 3, 2, 3, 33), _LEVELS, index_type="int64"),
        _sample("thin_levels", (1, 7, 1, 2, 15), [(1, 1), (1, 6), (0, 3), (4, 1), (2, 0)]),
        _sample("gap_and_overlap", (2, 9, 2, 1, 7), [(2, 3), (3, 3), (2, 2)], starts=(12, 1, 8)),
        _sample("centres_and_edges", (1, 17, 2, 5, 1), [(4, 4), (2, 4)], places=_EIGHTHS),
        _sample("wild_locations", (1, 15, 2, 4, 17), _LEVELS, places=_WILD),
        _sample("no_batch", (0, 2, 2, 2, 3), _LEVELS),
        _sample("no_queries", (2, 0, 2, 2, 3), _LEVELS),
        _sample("no_heads", (2, 2, 0, 2, 3), _LEVELS),
        _sample("no_points", (2, 2, 2, 0, 3), _LEVELS),
        _sample("no_channels", (2, 2, 2, 2, 0), _LEVELS),
        _sample("no_levels", (2, 2, 2, 2, 3), []),
        _sample("no_pixels", (2, 2, 2, 2, 3), [(0, 0)]),
    ],
    forms=[((4, 2, 1, 6, 5),)],
    gradients=("value", "sampling_locations", "attention_weights"),
    linear=("value", "attention_weights"),
    piecewise=("sampling_locations",),
    tolerance=4e-6,  # Float32 sums, in any order, of a term for each channel or sample.
)

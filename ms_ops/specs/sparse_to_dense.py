"""Putting a sparse tensor's rows on its grid."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import Floats, OpSpec, Output, Ranks, Sample, Signature
from ms_ops.specs import _arguments as check
from ms_ops.specs._sites import Sides, Sites, draw_sites, grid, in_3d

_AXES = ("depth", "height", "width")


def _describe(ranks: Ranks, spatial_shape: Any, batch_size: Any, channels_first: Any) -> Signature:
    shape, batches = grid(spatial_shape, batch_size)
    first, sides = check.flag("channels_first", channels_first), " ".join(_AXES[-len(shape) :])
    return Signature(
        "sparse_to_dense",
        {"features": Floats("N C"), "indices": Sites("N", len(shape))},
        {
            "dense": Output(
                f"batch_size C {sides}" if first else f"batch_size {sides} C", "features"
            )
        },
        {"batch_size": batches, **dict(zip(_AXES, in_3d(shape))), "channels_first": first},
    )


def _sample(
    name: str, size: tuple[int, int], shape: Sides, channels_first: bool, dtype: Any = np.int32
) -> Sample:
    def draw(rng: Generator) -> dict[str, Any]:
        return {
            "features": rng.normal(size=size),
            "indices": draw_sites(rng, size[0], shape, 2).astype(dtype),
            "spatial_shape": shape,
            "batch_size": 2,
            "channels_first": channels_first,
        }

    return Sample(name, draw)


SPARSE_TO_DENSE = OpSpec(
    "sparse_to_dense",
    ("features", "indices"),
    _describe,
    samples=[
        _sample("channels_first", (33, 9), (2, 5, 7), True),
        _sample("channels_last", (31, 17), (3, 4, 5), False, np.int64),
        _sample("wide_2d", (65, 33), (19, 61), True),
        _sample("full_2d", (24, 1), (3, 4), False),
        _sample("no_rows", (0, 3), (2, 2, 3), True),
    ],
    forms=[((2, 2), shape, 1, first) for shape in [(4, 4, 4), (4, 4)] for first in (True, False)],
    gradients=("features",),
    linear=("features",),
)

"""Summing camera features into the cells of a bird's-eye grid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import FLOATS, Floats, Input, Ints, OpSpec, Output, Ranks, Sample, Signature
from ms_ops.sizes import MAX_AXIS, Shape
from ms_ops.specs import _arguments as check

_V2_INPUTS = {
    "depth": Input("batch N D H W", FLOATS, hint="its first size is that of bev_feat_shape"),
    "feat": Input(
        "batch N H W channels", FLOATS, hint="its first and last sizes are those of bev_feat_shape"
    ),
    "ranks_depth": Ints("P"),
    "ranks_feat": Ints("P"),
    "ranks_bev": Ints("P"),
    "interval_starts": Ints("I"),
    "interval_lengths": Ints("I"),
}


def _grid(names: Sequence[str], sizes: Sequence[Any]) -> dict[str, int]:
    """The attributes of both kernels. A cell's flat index is an int32."""
    checked = list(map(check.integer, names, sizes))
    if math.prod(size or 1 for size in checked) > MAX_AXIS:
        raise ValueError(
            f"a grid of {' x '.join(map(str, checked))} is too large: "
            f"it may have {MAX_AXIS} cells over the batch"
        )
    return dict(zip(("batch", "layers", "height", "width"), checked))


def _describe(ranks: Ranks, B: Any, D: Any, H: Any, W: Any) -> Signature:
    return Signature(
        "bev_pool",
        {"feats": Floats("N C"), "coords": Ints("N 4")},
        {"pooled": Output("batch C layers height width", "feats")},
        _grid("BDHW", (B, D, H, W)),
    )


def _describe_v2(ranks: Ranks, bev_feat_shape: Any) -> Signature:
    if not isinstance(bev_feat_shape, tuple) or len(bev_feat_shape) != 5:
        raise ValueError(f"bev_feat_shape must be (B, Z, Y, X, C), got {bev_feat_shape!r}")
    names = [f"bev_feat_shape[{axis}]" for axis in range(5)]
    grid = _grid(names[:4], bev_feat_shape[:4])
    return Signature(
        "bev_pool_v2",
        _V2_INPUTS,
        {"pooled": Output("batch channels layers height width", "feat")},
        {**grid, "channels": check.integer(names[4], bev_feat_shape[4])},
    )


def _sample(
    name: str, feats: Shape, grid: Shape, index_type: str = "int32", far: Sequence[int] = ()
) -> Sample:
    """`grid` is B, D, H and W. A tenth of the coordinates are just off it, or among `far`."""
    sides = np.array(grid)[[2, 3, 1, 0]]

    def draw(rng: Generator) -> dict[str, Any]:
        size = (feats[0], 4)
        off = rng.choice(far, size) if far else np.where(rng.random(size) < 0.5, -1, sides)
        coords = np.where(rng.random(size) < 0.1, off, rng.integers(0, sides, size))
        return {
            "feats": rng.normal(size=feats),
            "coords": coords.astype(index_type),
            **dict(zip("BDHW", grid)),
        }

    return Sample(name, draw)


def _v2_sample(
    name: str,
    depth: Shape,
    shape: Shape,
    points: int,
    intervals: Sequence[tuple[int, int]] | None = None,
    index_type: str = "int32",
) -> Sample:
    """Without `intervals`, as starts and lengths, each cell's points are one, as in BEVDet."""

    def draw(rng: Generator) -> dict[str, Any]:
        pixels = (*depth[:2], *depth[3:])
        cells = rng.integers(math.prod(shape[:4]), size=points)
        if intervals is None:
            _, starts, lengths = np.unique(
                cells := np.sort(cells), return_index=True, return_counts=True
            )
        else:
            starts, lengths = np.reshape(intervals, (-1, 2)).T
        return {
            "depth": rng.uniform(-0.25, 1, depth),
            "feat": rng.normal(size=(*pixels, shape[4])),
            "ranks_depth": rng.integers(math.prod(depth), size=points).astype(index_type),
            "ranks_feat": rng.integers(math.prod(pixels), size=points).astype(index_type),
            "ranks_bev": cells.astype(index_type),
            "bev_feat_shape": shape,
            "interval_starts": starts.astype(index_type),
            "interval_lengths": lengths.astype(index_type),
        }

    return Sample(name, draw)


# Cut to 32 bits, or multiplied by a side, some of these would be on the grid.
_FAR = (2**32, 2**32 + 1, -(2**63), 2**63 - 1, 2**31, 2**30, -(2**31))
_SHUFFLED = [(30, 9), (2, 5), (39, 0), (7, 1), (12, 17), (8, 3), (0, 0), (29, 1)]
_OVERLAPPING = [(0, 19), (3, 4), (3, 4), (17, 4), (0, 1), (23, 2)]

BEV_POOL = OpSpec(
    "bev_pool",
    ("feats", "coords"),
    _describe,
    samples=[
        _sample("two_layers", (65, 9), (2, 2, 3, 5)),
        _sample("far_off_int64", (129, 33), (3, 1, 7, 4), "int64", _FAR),
        _sample("one_cell", (33, 1), (1, 1, 1, 1)),
        _sample("no_rows", (0, 3), (2, 1, 2, 3)),
    ],
    forms=[((2, 2), 1, 1, 1, 1)],
    gradients=("feats",),
    linear=("feats",),
    tolerance=2e-6,  # Float32 sums, in any order, of a term for each of a cell's rows.
)
BEV_POOL_V2 = OpSpec(
    "bev_pool_v2",
    tuple(_V2_INPUTS),
    _describe_v2,
    samples=[
        _v2_sample("sorted_by_cell", (2, 2, 3, 2, 3), (2, 2, 3, 4, 9), 65),
        _v2_sample("shuffled_int64", (1, 3, 4, 1, 2), (1, 1, 2, 2, 67), 39, _SHUFFLED, "int64"),
        _v2_sample("overlapping", (3, 1, 2, 2, 2), (3, 1, 1, 3, 17), 25, _OVERLAPPING),
        _v2_sample("one_of_each", (1, 1, 1, 1, 1), (1, 1, 1, 1, 1), 7),
        _v2_sample("no_points", (1, 2, 2, 1, 2), (1, 1, 2, 3, 4), 0),
        _v2_sample("no_channels", (1, 2, 2, 1, 2), (1, 1, 2, 3, 0), 9),
    ],
    forms=[((5, 5, 1, 1, 1, 1, 1), (1, 1, 1, 1, 1))],
    gradients=("depth", "feat"),
    linear=("depth", "feat"),
    tolerance=2e-6,  # Float32 sums, in any order, of a term for each channel or point.
)

"""Reducing the rows that share a voxel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import Floats, Ints, OpSpec, Output, Ranks, Sample, Signature
from ms_ops.specs import _arguments as check


def _describe(ranks: Ranks, reduce_type: Any, return_inverse: Any) -> Signature:
    """The kernel always gives `inverse`, since the gradient follows it and so need not sort."""
    check.flag("return_inverse", return_inverse)
    return Signature(
        "dynamic_scatter",
        {"feats": Floats("N C"), "coors": Ints("N D")},
        {
            "voxel_feats": Output("N C", "feats", counted_by="count"),
            "voxel_coors": Output("N D", "coors", counted_by="count"),
            "inverse": Output("N", "int32", saved=True),
            "count": Output("1", "int32"),
        },
        {"reduce_type": check.choice("reduce_type", reduce_type, ("max", "sum", "mean"))},
        bounds={"D": (1, 4)},
    )


def _sample(
    name: str,
    shape: tuple[int, int, int],
    reduce_type: str,
    cells: np.ndarray,
    values: Sequence[float] = (),
) -> Sample:
    """`shape` is N, C and D. Coordinates are drawn from `cells`, and features from any `values`."""
    rows, channels, axes = shape

    def draw(rng: Generator) -> dict[str, Any]:
        size = (rows, channels)
        return {
            "feats": rng.choice(values, size) if values else rng.normal(size=size),
            "coors": rng.choice(cells, (rows, axes)),
            "reduce_type": reduce_type,
            "return_inverse": True,
        }

    return Sample(name, draw, smooth=not values)


_CELLS, _SOME_DROPPED = np.arange(3, dtype=np.int32), np.array([-1, 0, 0, 1, 1, 300], np.int32)
_HUGE = np.array([-(2**31), 0, 0, 2**31 - 1, 2**31 - 1], np.int32)
# Some agree in their low halves, and the two largest are one number in float64.
_HUGE_INT64 = np.array([-(2**63), 3, 3 + 2**32, 2**63 - 2, 2**63 - 1], np.int64)
_NOT_FINITE = (np.nan, np.nan, -np.inf, np.inf, -1.0, 2.0)

DYNAMIC_SCATTER = OpSpec(
    "dynamic_scatter",
    ("feats", "coors"),
    _describe,
    samples=[
        _sample("max", (65, 9, 3), "max", _SOME_DROPPED),
        _sample("sum", (63, 17, 2), "sum", _SOME_DROPPED),
        _sample("mean_int64", (129, 7, 4), "mean", _SOME_DROPPED.astype(np.int64)),
        _sample("one_voxel", (33, 15, 1), "mean", _CELLS[2:]),
        _sample("huge", (127, 3, 4), "max", _HUGE),
        _sample("huge_int64", (127, 1, 3), "sum", _HUGE_INT64),
        _sample("ties", (31, 33, 2), "max", _CELLS, (-1.0, -0.0, 0.0)),
        _sample("not_finite", (17, 31, 2), "max", _CELLS, _NOT_FINITE),
        _sample("not_finite_mean", (17, 5, 2), "mean", _SOME_DROPPED, _NOT_FINITE),
        _sample("all_dropped", (5, 2, 3), "mean", _SOME_DROPPED[:1]),
        _sample("no_rows", (0, 3, 3), "max", _CELLS),
        _sample("no_channels", (9, 0, 2), "sum", _CELLS),
    ],
    forms=[((2, 2), "max", False)],
    gradients=("feats",),
    piecewise=("feats",),
    tolerance=2e-6,  # Float32 sums, in any order, of a term for each of a voxel's rows.
)

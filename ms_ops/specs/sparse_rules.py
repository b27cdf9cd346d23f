"""Which sites a sparse layer has, and which of its input's rows each of them reads.

The rules are two tables, with a row for each offset in the window, x fastest. `sources[k, m]` is
the input row that output `m` reads at offset `k`, and `targets[k, n]` the output that reads input
`n` there. -1 stands for none. A submanifold layer's `targets` are its `sources` with the offsets
reversed, so it has only those.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import OpSpec, Output, Ranks, Sample, Signature
from ms_ops.specs._sites import Sides, Sites, Window, draw_sites, grid


def _describe_sites(
    ranks: Ranks,
    spatial_shape: Any,
    batch_size: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
) -> Signature:
    shape, batches = grid(spatial_shape, batch_size)
    window = Window.of(len(shape), kernel_size, stride, padding, dilation)
    return Signature(
        "sparse_sites",
        {"indices": Sites("N", len(shape))},
        {
            "sites": Output(f"N*reach {1 + len(shape)}", "int32", counted_by="count"),
            "count": Output("1", "int32"),
        },
        {**window.attrs(shape, batches), "reach": window.reach()},
    )


def _describe_rules(
    ranks: Ranks,
    spatial_shape: Any,
    batch_size: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
) -> Signature:
    shape, batches = grid(spatial_shape, batch_size)
    window = Window.of(len(shape), kernel_size, stride, padding, dilation)
    return Signature(
        "sparse_rules",
        {"indices": Sites("N", len(shape)), "sites": Sites("M", len(shape))},
        {"sources": Output("offsets M", "int32"), "targets": Output("offsets N", "int32")},
        {**window.attrs(shape, batches), "offsets": window.offsets},
    )


def _describe_submanifold(
    ranks: Ranks, spatial_shape: Any, batch_size: Any, kernel_size: Any, dilation: Any
) -> Signature:
    shape, batches = grid(spatial_shape, batch_size)
    window = Window.centred(len(shape), kernel_size, dilation)
    return Signature(
        "submanifold_rules",
        {"indices": Sites("N", len(shape))},
        {"sources": Output("offsets N", "int32")},
        {**window.attrs(shape, batches), "offsets": window.offsets},
    )


def _sample(
    name: str, rows: int, shape: Sides, dtype: Any = np.int32, outputs: int = -1, **window: Any
) -> Sample:
    """With `outputs`, that many `sites` too."""

    def draw(rng: Generator) -> dict[str, Any]:
        tensors = {"indices": draw_sites(rng, rows, shape, 2).astype(dtype)}
        if outputs >= 0:
            out_shape = Window.of(len(shape), **window).out_shape(shape, 2)
            tensors["sites"] = draw_sites(rng, outputs, out_shape, 2)
        return {**tensors, "spatial_shape": shape, "batch_size": 2, **window}

    return Sample(name, draw)


def _strided_samples(with_sites: bool) -> list[Sample]:
    huge = (2**18,) * 3
    cases = [
        ("halving", 65, (5, 8, 7), np.int32, 33, (3, 2, 1, 1)),
        ("per_axis", 63, (7, 4, 9), np.int64, 31, ((3, 1, 2), (2, 1, 3), (0, 1, 1), (2, 1, 1))),
        ("spreading_2d", 17, (6, 9), np.int32, 65, (3, 1, 2, (1, 2))),
        ("skipping_2d", 33, (9, 9), np.int32, 9, (2, 3, 0, 1)),
        ("huge_grid", 129, huge, np.int32, 127, (3, 2, 1, 1)),
        ("no_rows", 0, (4, 4, 4), np.int32, 0, (2, 2, 0, 1)),
    ]
    return [
        _sample(name, rows, shape, dtype, sites if with_sites else -1, **Window(*window)._asdict())  # type: ignore[arg-type]
        for name, rows, shape, dtype, sites, window in cases
    ]


_GRIDS = [(4, 4, 4), (4, 4)]

SPARSE_SITES = OpSpec(
    "sparse_sites",
    ("indices",),
    _describe_sites,
    samples=_strided_samples(False),
    forms=[((2,), shape, 1, 3, 2, 1, 1) for shape in _GRIDS],
)

SPARSE_RULES = OpSpec(
    "sparse_rules",
    ("indices", "sites"),
    _describe_rules,
    samples=_strided_samples(True),
    forms=[((2, 2), shape, 1, 3, 2, 1, 1) for shape in _GRIDS],
)

SUBMANIFOLD_RULES = OpSpec(
    "submanifold_rules",
    ("indices",),
    _describe_submanifold,
    samples=[
        _sample("cube", 65, (3, 5, 4), kernel_size=3, dilation=1),
        _sample("per_axis", 127, (7, 4, 9), np.int64, kernel_size=(3, 1, 5), dilation=(2, 1, 1)),
        _sample("full_2d", 40, (4, 5), kernel_size=3, dilation=(1, 2)),
        _sample("one_cell", 9, (2, 3, 4), kernel_size=1, dilation=1),
        _sample("huge_grid", 257, (2**18,) * 3, kernel_size=3, dilation=1),
        _sample("no_rows", 0, (4, 4, 4), kernel_size=3, dilation=1),
    ],
    forms=[((2,), shape, 1, 3, 1) for shape in _GRIDS],
)

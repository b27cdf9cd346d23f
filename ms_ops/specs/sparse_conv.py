"""Convolution and max pooling along the rules of `sparse_rules.py`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import Floats, OpSpec, Output, Ranks, Sample, Signature
from ms_ops.sizes import MAX_AXIS
from ms_ops.specs import _arguments as check
from ms_ops.specs._sites import MOST_OFFSETS, Sides, Table, Window, draw_tables, in_3d


def _describe_conv(ranks: Ranks, kernel_size: Any, mirrored: Any, chunk: Any) -> Signature:
    if not isinstance(kernel_size, tuple) or len(kernel_size) not in (2, 3):
        raise ValueError(f"kernel_size must be 2 or 3 integers, got {kernel_size!r}")
    axes = len(kernel_size)
    sides = in_3d(Window.of(axes, kernel_size, 1, 0, 1).kernel_size)
    return Signature(
        "sparse_conv",
        {
            "features": Floats("N C"),
            "weight": Floats("O depth height width C" if axes == 3 else "O height width C"),
            "bias": Floats("O"),
            "sources": Table("depth*height*width M", "N"),
            "targets": Table("depth*height*width N", "M"),
        },
        {"convolved": Output("M O", "features")},
        {
            **dict(zip(("depth", "height", "width"), sides)),
            "biased": int(ranks[2] is not None),
            "mirrored": check.flag("mirrored", mirrored),
            "chunk": check.integer("chunk", chunk, 1, MOST_OFFSETS),
        },
        bounds={"C": (1, MAX_AXIS), "O": (1, MAX_AXIS)},
    )


def _conv_sample(
    name: str,
    rows: tuple[int, int],
    channels: tuple[int, int],
    kernel_size: Sides,
    chunk: int,
    biased: bool = True,
    mirrored: bool = False,
) -> Sample:
    """`rows` and `channels` are the input's, then the output's."""

    def draw(rng: Generator) -> dict[str, Any]:
        tables = draw_tables(rng, math.prod(kernel_size), *rows)
        if mirrored:
            tables["targets"] = tables["targets"][::-1].copy()
        return {
            "features": rng.normal(size=(rows[0], channels[0])),
            "weight": rng.uniform(-0.3, 0.3, (channels[1], *kernel_size, channels[0])),
            "bias": rng.normal(size=channels[1]) if biased else None,
            **tables,
            "kernel_size": kernel_size,
            "mirrored": mirrored,
            "chunk": chunk,
        }

    return Sample(name, draw)


SPARSE_CONV = OpSpec(
    "sparse_conv",
    ("features", "weight", "bias", "sources", "targets"),
    _describe_conv,
    samples=[
        _conv_sample("typical", (33, 17), (5, 9), (3, 1, 2), 4),
        _conv_sample("mirrored", (31, 31), (16, 32), (3, 3, 3), 9, biased=False, mirrored=True),
        _conv_sample("wide_2d", (15, 65), (33, 71), (2, 2), 1),
        _conv_sample("one_channel", (300, 290), (1, 1), (1, 3), 5, biased=False),
        _conv_sample("no_outputs", (7, 0), (3, 2), (1, 1, 2), 2),
        _conv_sample("no_rows", (0, 0), (3, 2), (1, 1), 1),
    ],
    forms=[
        ((2, 2 + len(size), bias, 2, 2), size, False, 2)
        for size in [(3, 3, 3), (3, 3)]
        for bias in (1, None)
    ],
    gradients=("features", "weight", "bias"),
    linear=("features", "weight"),
    added=("bias",),
    optional=("bias",),
    tolerance=3e-6,  # Float32 sums, in any order, of a term for each channel and neighbour or pair.
)


def _describe_pool(ranks: Ranks) -> Signature:
    return Signature(
        "sparse_max_pool",
        {"features": Floats("N C"), "sources": Table("K M", "N"), "targets": Table("K N", "M")},
        {"pooled": Output("M C", "features"), "winners": Output("M C", "int32", saved=True)},
        bounds={"K": (1, MOST_OFFSETS)},
    )


def _pool_sample(
    name: str, rows: tuple[int, int], channels: int, offsets: int, values: Sequence[float] = ()
) -> Sample:
    def draw(rng: Generator) -> dict[str, Any]:
        # As in a real window, an output meets each input at one offset at most.
        sources = np.full((offsets, rows[1]), -1, np.int32)
        targets = np.full((offsets, rows[0]), -1, np.int32)
        read = rng.permutation(rows[0])
        for offset in range(offsets):
            written = np.flatnonzero(rng.random(rows[1]) < (0.6 if offset else 1))
            sources[offset, written] = np.roll(read, offset)[written]
            targets[offset, sources[offset, written]] = written
        size = (rows[0], channels)
        features = rng.choice(values, size) if values else rng.normal(size=size)
        return {"features": features, "sources": sources, "targets": targets}

    return Sample(name, draw, smooth=not values)


SPARSE_MAX_POOL = OpSpec(
    "sparse_max_pool",
    ("features", "sources", "targets"),
    _describe_pool,
    samples=[
        _pool_sample("typical", (65, 33), 9, 8),
        _pool_sample("wide", (31, 31), 65, 27),
        _pool_sample("ties", (33, 17), 17, 4, (-1.0, -2.0)),
        _pool_sample("not_finite", (17, 15), 31, 3, (np.nan, np.nan, -np.inf, np.inf, -1.0)),
        _pool_sample("no_outputs", (5, 0), 3, 2),
        _pool_sample("no_rows", (0, 0), 3, 2),
    ],
    forms=[((2, 2, 2),)],
    gradients=("features",),
    piecewise=("features",),
    tolerance=1e-6,  # The gradient adds a term for each window that a row has won.
)

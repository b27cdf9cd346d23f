"""Nearest neighbours: any number of them, or three with their distances."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ms_ops.schema import MEASURE, Counts, Floats, OpSpec, Output, Points, Ranks, Sample, Signature
from ms_ops.sizes import Shape
from ms_ops.specs import _arguments as check
from ms_ops.specs._clouds import Cloud, dirty, dwindling, lattice, scattered, stacked, vast


def _describe_knn(ranks: Ranks, k: Any, transposed: Any) -> Signature:
    attrs = {"k": check.integer("k", k, 1), "transposed": check.flag("transposed", transposed)}
    if transposed:
        inputs = {"xyz": Floats("B 3 N"), "center_xyz": Floats("B 3 M")}
    else:
        inputs = {"xyz": Points("B N"), "center_xyz": Points("B M")}
    return Signature("knn", inputs, {"indices": Output("B k M", "int32")}, attrs, picks_from="N")


def _describe_three_nn(ranks: Ranks) -> Signature:
    return Signature(
        "three_nn",
        {"target": Points("B N"), "source": Points("B M")},
        {"distance": Output("B N 3", MEASURE), "indices": Output("B N 3", "int32")},
        picks_from="M",
    )


def _describe_stack_three_nn(ranks: Ranks) -> Signature:
    return Signature(
        "stack_three_nn",
        {
            "unknown": Points("N"),
            "unknown_batch_cnt": Counts("B", sums_to="N"),
            "known": Points("M"),
            "known_batch_cnt": Counts("B", sums_to="M"),
        },
        {"distance": Output("N 3", MEASURE), "indices": Output("N 3", "int32")},
        picks_from="M",
    )


def _knn_sample(name: str, cloud: Cloud, sizes: Shape, k: int, transposed: bool = False) -> Sample:
    batch, points, centers = sizes
    axes = (0, 2, 1) if transposed else (0, 1, 2)
    return Sample(
        name,
        lambda rng: {
            "k": k,
            "xyz": cloud(rng, batch, points).transpose(axes).copy(),
            "center_xyz": _queries(cloud, rng, batch, centers).transpose(axes).copy(),
            "transposed": transposed,
        },
    )


def _three_nn_sample(name: str, cloud: Cloud, sizes: Shape) -> Sample:
    batch, sources, targets = sizes
    return Sample(
        name,
        lambda rng: {
            "target": _queries(cloud, rng, batch, targets),
            "source": cloud(rng, batch, sources),
        },
    )


def _stacked_sample(
    name: str, cloud: Cloud, known: Shape, unknown: Shape, count_type: str = "int32"
) -> Sample:
    return Sample(
        name,
        lambda rng: {
            "unknown": stacked(partial(_queries, cloud), rng, unknown),
            "unknown_batch_cnt": np.array(unknown, count_type),
            "known": stacked(cloud, rng, known),
            "known_batch_cnt": np.array(known, count_type),
        },
    )


def _queries(cloud: Cloud, rng: np.random.Generator, batch: int, count: int) -> np.ndarray:
    """Some queries stay finite where the points dwindle, so that they find too few neighbours."""
    return (dirty if cloud is dwindling else cloud)(rng, batch, count)


_CLOUDS = [
    ("simd_tail", scattered, (2, 65, 9)),
    ("ties", lattice, (2, 31, 7)),
    ("not_finite", dwindling, (3, 17, 8)),
    ("overflow", vast, (2, 9, 15)),
    ("too_few_points", scattered, (2, 2, 17)),
    ("no_queries", scattered, (2, 0, 0)),
]

KNN = OpSpec(
    "knn",
    ("xyz", "center_xyz"),
    _describe_knn,
    samples=[
        *(_knn_sample(*row, k=7) for row in _CLOUDS),
        _knn_sample("transposed", scattered, (2, 33, 5), k=1, transposed=True),
        _knn_sample("sorts_all", lattice, (1, 35, 3), k=37),
    ],
    forms=[((3, 3), 1, False), ((3, 3), 1, True)],
)
THREE_NN = OpSpec(
    "three_nn",
    ("target", "source"),
    _describe_three_nn,
    samples=[_three_nn_sample(*row) for row in _CLOUDS],
    forms=[((3, 3),)],
    tolerance=2e-7,  # A device's square root may be off by one unit in the last place.
)
STACK_THREE_NN = OpSpec(
    "stack_three_nn",
    ("unknown", "unknown_batch_cnt", "known", "known_batch_cnt"),
    _describe_stack_three_nn,
    samples=[
        _stacked_sample("unequal", scattered, (65, 2, 18), (9, 4, 6)),
        _stacked_sample("ties", lattice, (5, 31), (3, 7)),
        _stacked_sample("not_finite", dwindling, (17, 9, 4), (8, 5, 3)),
        _stacked_sample("overflow", vast, (9, 6), (7, 8)),
        _stacked_sample("empty_scans_int64", scattered, (0, 4, 5, 1, 0), (0, 3, 0, 2, 0), "int64"),
    ],
    forms=[((2, 1, 2, 1),)],
    tolerance=THREE_NN.tolerance,
)

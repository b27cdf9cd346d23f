"""Nearest neighbours: any number of them, or three with their distances."""

from __future__ import annotations

from typing import Any

import numpy as np

from ms_ops.schema import MEASURE, Floats, OpSpec, Output, Points, Ranks, Sample, Signature
from ms_ops.sizes import Shape
from ms_ops.specs import _arguments as check
from ms_ops.specs._clouds import Cloud, dirty, dwindling, lattice, scattered, vast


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

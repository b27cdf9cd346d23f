"""Batch normalisation of rows, with the sum and the ReLU that follow it in a backbone."""

from __future__ import annotations

from typing import Any

from numpy.random import Generator

from ms_ops.schema import MEASURE, Floats, OpSpec, Output, Ranks, Sample, Signature
from ms_ops.specs import _arguments as check


def _describe(ranks: Ranks, eps: Any, momentum: Any, training: Any, relu: Any) -> Signature:
    """`statistics` holds the mean that was used, and then `1 / sqrt(variance + eps)`."""
    return Signature(
        "sparse_batch_norm",
        {
            "features": Floats("N C"),
            **dict.fromkeys(("gamma", "beta", "mean", "variance"), Floats("C")),
            "residual": Floats("N C"),
        },
        {
            "normed": Output("N C", "features", saved=True),
            "new_mean": Output("C", "mean", constant=True),
            "new_variance": Output("C", "variance", constant=True),
            "statistics": Output("2 C", MEASURE, saved=True, constant=True),
        },
        {
            "eps": check.number("eps", eps, 0, 1),
            "momentum": check.number("momentum", momentum, 0, 1),
            "training": check.flag("training", training),
            "relu": check.flag("relu", relu),
            "added": int(ranks[5] is not None),
        },
    )


def _sample(
    name: str, rows: int, channels: int, training: bool, relu: bool, added: bool, centre: float = 1
) -> Sample:
    def draw(rng: Generator) -> dict[str, Any]:
        return {
            "features": rng.normal(centre, 2, (rows, channels)),
            "gamma": rng.normal(size=channels),
            "beta": rng.normal(size=channels),
            "mean": rng.normal(size=channels),
            "variance": rng.uniform(0.5, 2, channels),
            "residual": rng.normal(size=(rows, channels)) if added else None,
            "eps": 1e-3,
            "momentum": 0.9,
            "training": training,
            "relu": relu,
        }

    return Sample(name, draw)


SPARSE_BATCH_NORM = OpSpec(
    "sparse_batch_norm",
    ("features", "gamma", "beta", "mean", "variance", "residual"),
    _describe,
    samples=[
        _sample("residual", 33, 9, True, True, True),
        _sample("training", 1100, 5, True, False, False),
        _sample("testing", 17, 65, False, True, False),
        _sample("testing_residual", 31, 16, False, False, True),
        _sample("far_from_zero", 65, 17, True, False, False, centre=60),
        _sample("one_row", 1, 3, True, True, False),
        _sample("no_rows", 0, 3, True, True, True),
    ],
    forms=[((2, 1, 1, 1, 1, residual), 1e-5, 0.9, True, True) for residual in (2, None)],
    gradients=("features", "gamma", "beta", "residual"),
    optional=("residual",),
    tolerance=2e-5,  # Float32 sums over the rows, and a mean that may be 30 deviations from 0.
)

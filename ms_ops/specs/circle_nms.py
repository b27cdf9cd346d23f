"""Greedy suppression by the distance between centres."""

from __future__ import annotations

import math
from typing import Any

from numpy.random import Generator

from ms_ops.schema import FLOATS, Input, OpSpec, Output, Ranks, Sample, Signature
from ms_ops.specs import _arguments as check
from ms_ops.specs._clouds import Cloud, dirty, lattice, scattered, vast


def _describe(ranks: Ranks, thresh: Any, post_max_size: Any) -> Signature:
    return Signature(
        "circle_nms",
        {"dets": Input("N 3", FLOATS, hint="a row is [x, y, score]")},
        {"keep": Output("N", "int64", counted_by="count"), "count": Output("1", "int32")},
        {
            "thresh": check.number("thresh", thresh, 0),
            "post_max_size": check.integer("post_max_size", post_max_size),
        },
    )


def _sample(name: str, cloud: Cloud, rows: int, thresh: float, **args: Any) -> Sample:
    """A point's z serves as its score."""

    def arguments(rng: Generator) -> dict[str, Any]:
        return {"dets": cloud(rng, 1, rows)[0], "thresh": thresh, **args}

    return Sample(name, arguments)


CIRCLE_NMS = OpSpec(
    "circle_nms",
    ("dets",),
    _describe,
    samples=[
        _sample("scattered", scattered, 65, 0.1),
        _sample("on_the_radius", lattice, 31, 0.25),
        _sample("limited", scattered, 270, 0.01, post_max_size=9),
        _sample("not_finite", dirty, 33, math.inf),
        _sample("underflow", vast, 33, 0.0),
        _sample("no_rows", scattered, 0, 1.0),
    ],
    forms=[((2,), 1.0, 83)],
)

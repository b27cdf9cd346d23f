"""Gathering features by index."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ms_ops.schema import (
    Floats,
    Ints,
    OpSpec,
    Output,
    Signature,
)
from ms_ops.specs import _arguments as check


def _describe(picks: str, ranks: Sequence[int], channels_last: Any = False) -> Signature:
    last = check.flag("channels_last", channels_last)
    return Signature(
        "group_points",
        {
            "features": Floats("B N C" if last else "B C N"),
            "indices": Ints(f"B {picks}", (-1, "N")),
        },
        {"grouped": Output(f"B {picks} C" if last else f"B C {picks}", "features")},
        {"channels_last": last},
    )


GROUP_POINTS = OpSpec(
    "group_points", ("features", "indices"), partial(_describe, "M K"), gradients=("features",)
)
GATHER_POINTS = OpSpec(
    "gather_points", ("features", "indices"), partial(_describe, "M"), gradients=("features",)
)

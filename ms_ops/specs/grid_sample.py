"""Sampling an image or a volume at given coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ms_ops.schema import (
    Floats,
    OpSpec,
    Output,
    Signature,
)
from ms_ops.specs import _arguments as check

MODES = ("bilinear", "nearest", "bicubic")
PADDING_MODES = ("zeros", "border", "reflection")


def _describe(
    ranks: Sequence[int], mode: Any, padding_mode: Any, align_corners: Any, channels_last: Any
) -> Signature:
    attrs = {
        "mode": check.choice("mode", mode, MODES),
        "padding_mode": check.choice("padding_mode", padding_mode, PADDING_MODES),
        "align_corners": check.flag("align_corners", align_corners),
        "channels_last": check.flag("channels_last", channels_last),
    }
    rank = ranks[0]
    if rank not in (4, 5):
        raise ValueError(f"input must have 4 or 5 axes, got {rank}")
    if rank == 5 and mode == "bicubic":
        raise ValueError("mode 'bicubic' needs an input with 4 axes, got 5")
    source, target = ("H W", "Ho Wo") if rank == 4 else ("D H W", "Do Ho Wo")
    layout = "B {} C" if channels_last else "B C {}"
    return Signature(
        "grid_sample",
        {"input": Floats(layout.format(source)), "grid": Floats(f"B {target} {rank - 2}")},
        {"sampled": Output(layout.format(target), "input")},
        attrs,
    )


GRID_SAMPLE = OpSpec("grid_sample", ("input", "grid"), _describe, gradients=("input", "grid"))

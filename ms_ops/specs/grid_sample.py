"""Sampling an image or a volume at given coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ms_ops.schema import Floats, OpSpec, Output, Ranks, Sample, Signature
from ms_ops.sizes import Shape
from ms_ops.specs import _arguments as check

MODES = ("bilinear", "nearest", "bicubic")
PADDING_MODES = ("zeros", "border", "reflection")


def _describe(
    ranks: Ranks, mode: Any, padding_mode: Any, align_corners: Any, channels_last: Any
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


def _random(name: str, image: Shape, grid: Shape, *options: Any, reach: float = 1.2) -> Sample:
    """Coordinates within `reach` of the centre. `options` follow the function's own order."""
    return Sample(
        name,
        lambda rng: {
            "input": rng.normal(size=image),
            "grid": rng.uniform(-reach, reach, grid),
            **dict(zip(_OPTIONS, options)),
        },
    )


def _chosen(name: str, image: Shape, values: Sequence[float], *options: Any) -> Sample:
    """Each of `values` on each axis, beside others of them."""

    def draw(rng: np.random.Generator) -> dict[str, Any]:
        axes = len(image) - 2
        grid = np.stack([rng.permutation(np.tile(values, 3)) for _ in range(axes)], -1)
        return {
            "input": rng.normal(size=image),
            "grid": grid.reshape(1, *[1] * (axes - 2), 3, -1, axes),
            **dict(zip(_OPTIONS, options)),
        }

    return Sample(name, draw, smooth=False)


def _infinite_corners(rng: np.random.Generator) -> dict[str, Any]:
    """No tap is on an infinite pixel, but taps outside the image would be if they were clamped."""
    image = rng.normal(size=(1, 2, 4, 4))
    image[..., 0, 0], image[..., -1, -1] = np.inf, -np.inf
    grid = [[-2, -2], [2, 2], [-0.9, -3], [3, 0.9], [np.nan, -0.9], [0.9, -0.9], [-0.9, 0.9]]
    return {"input": image, "grid": np.array([[grid]])}


_OPTIONS = ("mode", "padding_mode", "align_corners", "channels_last")
# Pixel centres, edges and halves on an axis of 4 or 2 pixels, or of 5 with aligned corners.
_QUARTERS = [step / 4 for step in range(-6, 7)]
_WILD = [np.nan, np.inf, -np.inf, 3e38, -1e20, 1001.5, 1e-40, -0.375, 0.125, 0.625]

GRID_SAMPLE = OpSpec(
    "grid_sample",
    ("input", "grid"),
    _describe,
    samples=[
        _random("bilinear", (2, 3, 6, 7), (2, 3, 11, 2)),
        _random("border_aligned", (1, 9, 5, 4), (1, 1, 17, 2), "bilinear", "border", True),
        _random("reflection", (1, 2, 4, 5), (1, 5, 3, 2), "bilinear", "reflection", reach=7),
        _random("channels_last", (2, 4, 5, 9), (2, 3, 3, 2), "bilinear", "zeros", True, True),
        _random("one_column", (1, 2, 3, 1), (1, 2, 5, 2), "bilinear", "reflection", True, reach=3),
        _random("bicubic", (1, 2, 6, 7), (1, 3, 5, 2), "bicubic", reach=1.5),
        _random("bicubic_last", (1, 3, 2, 3), (1, 3, 3, 2), "bicubic", "reflection", True, True),
        _random("volume", (2, 2, 3, 4, 5), (2, 2, 3, 3, 3)),
        _random("volume_last", (1, 3, 2, 4, 3), (1, 1, 3, 3, 3), "bilinear", "border", True, True),
        _chosen("on_pixels", (1, 2, 4, 2), _QUARTERS),
        _chosen("nearest_halves", (1, 2, 2, 4), _QUARTERS, "nearest"),
        _chosen("volume_halves", (1, 5, 3, 5, 2), _QUARTERS, "nearest", "reflection", True, True),
        _chosen("wild_zeros", (1, 2, 3, 4), _WILD),
        _chosen("wild_reflection", (1, 2, 3, 4), _WILD, "bilinear", "reflection"),
        _chosen("wild_bicubic_border", (1, 1, 3, 4), _WILD, "bicubic", "border"),
        Sample("infinite_corners", _infinite_corners, smooth=False),
        _random("no_pixels", (1, 2, 0, 3), (1, 2, 2, 2), "bilinear", "border"),
        _random("no_samples", (1, 2, 3, 3), (1, 0, 2, 2)),
        _random("no_channels", (1, 0, 3, 3), (1, 2, 2, 2)),
    ],
    forms=[
        ((rank, rank), "bilinear", "zeros", False, channels_last)
        for rank in (4, 5)
        for channels_last in (False, True)
    ],
    gradients=("input", "grid"),
    linear=("input",),
    piecewise=("grid",),
    # A position's rounding error, 2^-24 of the image's side, times the step between two pixels.
    tolerance=1e-5,
    large_samples=[_random("crowded", (1, 8, 16, 16), (1, 64, 64, 2), reach=0.05)],
)

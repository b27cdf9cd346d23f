"""IoU of rotated boxes with gradients. One kernel serves five columns and seven."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ms_ops.schema import MEASURE, Boxes, OpSpec, Output, Ranks, Sample, Signature
from ms_ops.specs import _boxes as draw

_FLAT, _SOLID = ("box1", "box2"), ("box3d1", "box3d2")
_Pairs = tuple[np.ndarray, np.ndarray]


def _describe_flat(ranks: Ranks) -> Signature:
    inputs = dict.fromkeys(_FLAT, draw.FlatBoxes("B N"))
    return Signature(
        "diff_iou_rotated", inputs, {"iou": Output("B N", MEASURE)}, {"with_heights": 0}
    )


def _describe_solid(ranks: Ranks) -> Signature:
    inputs = dict.fromkeys(_SOLID, Boxes("B N"))
    return Signature(
        "diff_iou_rotated", inputs, {"iou": Output("B N", MEASURE)}, {"with_heights": 1}
    )


def _crossed(rng: Generator, count: int) -> _Pairs:
    targets = draw.random_boxes(rng, count)
    return draw.displaced(rng, targets), targets


def _huge_yaw(rng: Generator) -> _Pairs:
    boxes, targets = _crossed(rng, 3)
    boxes[:, 6] += 2 * np.pi * 10_000
    return boxes, targets


def _parallel(rng: Generator) -> _Pairs:
    boxes, targets = _crossed(rng, 5)
    boxes[:, 6] = targets[:, 6]
    return boxes, targets


def _shared_sides(rng: Generator) -> _Pairs:
    """A box with itself, nested along sides, slid along sides, and touching."""
    turned = draw.random_boxes(rng, 1)
    upright = np.array([[0, 0, 0, 4, 2, 1, 0]], float)
    moves = [
        [1, 0, 0, -2, 0, 0, 0],
        [0.5, 0.5, 0.25, 0, -1, -0.5, 0],
        [0, 0.5, -0.5, 0, 0, 0, 0],
        [4, 0, 0, 0, 0, 0, 0],
        [1, 0.5, 1, 0, 0, 0, 0],
    ]
    return np.r_[turned, upright + moves], np.r_[turned, upright.repeat(len(moves), axis=0)]


def _empty_boxes(rng: Generator) -> _Pairs:
    dirty = draw.dirty_boxes()
    sound = draw.displaced(rng, dirty[-1:]).repeat(len(dirty), axis=0)
    return np.r_[dirty, sound, dirty[:-2]], np.r_[sound, dirty, dirty[:-2]]


def _samples(names: tuple[str, str], columns: Callable[[np.ndarray], np.ndarray]) -> list[Sample]:
    def sample(
        name: str, pairs: Callable[[Generator], _Pairs], batch: int = 1, smooth: bool = True
    ) -> Sample:
        def arguments(rng: Generator) -> dict[str, np.ndarray]:
            both = [np.stack(np.split(columns(boxes), batch)) for boxes in pairs(rng)]
            return dict(zip(names, both))

        return Sample(name, arguments, smooth)

    return [
        sample("crossed", lambda rng: _crossed(rng, 18), batch=2),
        sample("huge_yaw", _huge_yaw, smooth=False),
        sample("parallel", _parallel),
        sample("shared_sides", _shared_sides, smooth=False),
        sample("empty_boxes", _empty_boxes, smooth=False),
        sample("no_pairs", lambda rng: _crossed(rng, 0), batch=3),
    ]


# That of `boxes_iou_bev`. The gradients keep it where no two sides cross at a very small angle.
_TOLERANCE = 1e-5

DIFF_IOU_ROTATED_2D = OpSpec(
    "diff_iou_rotated_2d",
    _FLAT,
    _describe_flat,
    _samples(_FLAT, draw.five_columns),
    forms=[((3, 3),)],
    gradients=_FLAT,
    tolerance=_TOLERANCE,
)
DIFF_IOU_ROTATED_3D = OpSpec(
    "diff_iou_rotated_3d",
    _SOLID,
    _describe_solid,
    _samples(_SOLID, np.asarray),
    forms=[((3, 3),)],
    gradients=_SOLID,
    tolerance=_TOLERANCE,
)

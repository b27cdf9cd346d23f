"""Overlap and IoU of rotated boxes. One kernel serves the three functions of seven columns."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import MEASURE, Boxes, OpSpec, Output, Ranks, Sample, Signature
from ms_ops.specs import _arguments as check
from ms_ops.specs import _boxes as draw

_OVERLAP_BEV, _IOU_BEV, _IOU_3D = range(3)
_TENSORS = ("boxes_a", "boxes_b")


def _describe(measure: int, ranks: Ranks, aligned: Any, z_origin: Any = "center") -> Signature:
    paired = check.flag("aligned", aligned)
    return Signature(
        "boxes_iou",
        {"boxes_a": Boxes("M"), "boxes_b": Boxes("M" if paired else "N")},
        {"overlap": Output("M" if paired else "M N", MEASURE)},
        {"measure": measure, "aligned": paired, "z_center": check.z_center(z_origin)},
    )


def _proposals(name: str, rows: int, columns: int, yaw: float = 7.0, **args: Any) -> Sample:
    def arguments(rng: Generator) -> dict[str, Any]:
        objects = draw.random_boxes(rng, 3, spread=2, yaw=yaw)
        boxes_a, boxes_b = (draw.proposals(rng, objects, count) for count in (rows, columns))
        return {"boxes_a": boxes_a, "boxes_b": boxes_b, **args}

    return Sample(name, arguments)


def _with_itself(name: str, make_boxes: Callable[[Generator], np.ndarray]) -> Sample:
    return Sample(name, lambda rng: dict.fromkeys(_TENSORS, make_boxes(rng)))


def _shared_edges(rng: Generator) -> np.ndarray:
    """Boxes that touch, nest, or are one box turned by quarters or by next to nothing."""
    turns = [0, np.pi / 2, np.pi, -np.pi / 2, 1e-6, 1e-3]
    turned = draw.random_boxes(rng, 1, spread=1) + np.outer(turns, np.eye(7)[6])
    turned[1::2, 3:5] = turned[1::2, 4:2:-1]
    nested = [[0.5, 0, 0, 1, 1, 1, 0], [0, 0, 1, 2, 1, 1, 0], [0, 0, 0.25, 0.5, 0.25, 0.5, 1]]
    return np.concatenate([draw.touching_boxes(), turned, nested])


def _thin_and_far(rng: Generator) -> np.ndarray:
    """Sides of up to 100 to 1, and map coordinates, which are infinite in float16."""
    thin = rng.uniform((0, 0, 0, 4, 0.05, 1, 0.7), (0.03, 0.03, 1, 5, 0.1, 2, 0.72), (5, 7))
    far = draw.random_boxes(rng, 4, spread=1) + [246805, 4002327, 1000, 0, 0, 0, 0]
    return np.concatenate([thin, far])


_SAMPLES = [
    _proposals("proposals", 7, 17),
    _proposals("aligned", 33, 33, aligned=True),
    _proposals("huge_yaw", 9, 7, yaw=6e4),
    _with_itself("shared_edges", _shared_edges),
    _with_itself("thin_and_far", _thin_and_far),
    _with_itself("empty_boxes", lambda rng: draw.dirty_boxes()),
    _proposals("no_rows", 0, 3),
    _proposals("no_columns", 3, 0),
]
_FORMS = [((2, 2), False), ((2, 2), True)]
# What the operators promise. Clipping in float32 takes most of it at sides of 100 to 1.
_TOLERANCE = 1e-5

BOXES_OVERLAP_BEV = OpSpec(
    "boxes_overlap_bev",
    _TENSORS,
    partial(_describe, _OVERLAP_BEV),
    _SAMPLES,
    _FORMS,
    tolerance=_TOLERANCE,
)
BOXES_IOU_BEV = OpSpec(
    "boxes_iou_bev", _TENSORS, partial(_describe, _IOU_BEV), _SAMPLES, _FORMS, tolerance=_TOLERANCE
)
BOXES_IOU3D = OpSpec(
    "boxes_iou3d",
    _TENSORS,
    partial(_describe, _IOU_3D),
    [*_SAMPLES, _proposals("bottom", 5, 9, z_origin="bottom")],
    _FORMS,
    tolerance=_TOLERANCE,
)


def _describe_flat(ranks: Ranks, mode: Any, aligned: Any, clockwise: Any) -> Signature:
    paired = check.flag("aligned", aligned)
    return Signature(
        "box_iou_rotated",
        {"bboxes1": draw.FlatBoxes("M"), "bboxes2": draw.FlatBoxes("M" if paired else "N")},
        {"overlap": Output("M" if paired else "M N", MEASURE)},
        {
            "iof": check.choice("mode", mode, ("iou", "iof")),
            "aligned": paired,
            "clockwise": check.flag("clockwise", clockwise),
        },
    )


def _flat(sample: Sample, **args: Any) -> Sample:
    def arguments(rng: Generator) -> dict[str, Any]:
        drawn, clockwise = sample.draw(rng), args.get("clockwise", True)
        first, second = (draw.five_columns(drawn[name], clockwise) for name in _TENSORS)
        return {"bboxes1": first, "bboxes2": second, **args}

    return Sample(sample.name, arguments)


BOX_IOU_ROTATED = OpSpec(
    "box_iou_rotated",
    ("bboxes1", "bboxes2"),
    _describe_flat,
    [
        _flat(_proposals("proposals", 7, 17)),
        _flat(_proposals("aligned_iof", 33, 33), mode="iof", aligned=True, clockwise=False),
        _flat(_proposals("huge_angle", 9, 7, yaw=6e4), clockwise=False),
        _flat(_with_itself("shared_edges_iof", _shared_edges), mode="iof"),
        _flat(_with_itself("empty_boxes_iof", lambda rng: draw.dirty_boxes()), mode="iof"),
        _flat(_proposals("no_columns", 3, 0)),
    ],
    [((2, 2), "iou", aligned, True) for aligned in (False, True)],
    tolerance=_TOLERANCE,
)

"""Which boxes hold which points."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import Boxes, OpSpec, Output, Points, Ranks, Sample, Signature
from ms_ops.specs import _arguments as check
from ms_ops.specs import _boxes as draw

_TENSORS = ("points", "boxes")


def _describe(all_boxes: bool, ranks: Ranks, z_origin: Any) -> Signature:
    return Signature(
        "points_in_boxes",
        {"points": Points("B N"), "boxes": Boxes("B T")},
        {"inside": Output("B N T" if all_boxes else "B N", "int32")},
        {"all_boxes": int(all_boxes), "z_center": check.z_center(z_origin)},
    )


def _random(
    name: str, batch: int, points: int, boxes: int, yaw: float = 7.0, **args: Any
) -> Sample:
    def arguments(rng: Generator) -> dict[str, Any]:
        return {**dict(zip(_TENSORS, draw.scenes(rng, batch, points, boxes, yaw))), **args}

    return Sample(name, arguments)


def _single(scene: tuple[np.ndarray, np.ndarray], **args: Any) -> dict[str, Any]:
    return {"boxes": scene[0][None], "points": scene[1][None], **args}


_SAMPLES = [
    _random("batch", 2, 129, 9),
    _random("center_huge_yaw", 1, 63, 17, yaw=6e4, z_origin="center"),
    Sample("on_faces", lambda rng: _single(draw.on_faces())),
    Sample("on_faces_center", lambda rng: _single(draw.on_faces(), z_origin="center")),
    Sample("not_finite", lambda rng: _single(draw.dirty_scene(rng, 65))),
    _random("no_boxes", 2, 5, 0),
    _random("no_points", 2, 0, 3),
    _random("no_batch", 0, 5, 3),
]
_FORMS = [((3, 3), "bottom")]

POINTS_IN_BOXES_PART = OpSpec(
    "points_in_boxes_part", _TENSORS, partial(_describe, False), _SAMPLES, _FORMS
)
POINTS_IN_BOXES_ALL = OpSpec(
    "points_in_boxes_all", _TENSORS, partial(_describe, True), _SAMPLES, _FORMS
)

"""The two stages of suppression, for boxes that are already sorted."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import Boxes, Input, OpSpec, Output, Ranks, Sample, Signature
from ms_ops.specs import _arguments as check
from ms_ops.specs import _boxes as draw


def _describe_mask(ranks: Ranks, iou_threshold: Any) -> Signature:
    return Signature(
        "nms3d_mask",
        {"boxes": Boxes("N")},
        {"mask": Output("N N^16", "int16")},
        {"iou_threshold": check.number("iou_threshold", iou_threshold, 0, 1)},
    )


def _describe_gather(ranks: Ranks) -> Signature:
    return Signature(
        "gather_nms3d_mask",
        {"mask": Input("N N^16", ("int16",))},
        {"keep": Output("N", "int32"), "count": Output("1", "int32")},
    )


def _proposals(name: str, count: int, threshold: float) -> Sample:
    return Sample(
        name,
        lambda rng: {
            "boxes": draw.decisive_proposals(rng, count, threshold),
            "iou_threshold": threshold,
        },
    )


def _random_mask(name: str, count: int, zeros: float) -> Sample:
    """With zeros on and below the diagonal and in the padding too, where they mean nothing."""

    def arguments(rng: Generator) -> dict[str, Any]:
        return {"mask": (rng.random((count, count + -count % 16)) >= zeros).astype(np.int16)}

    return Sample(name, arguments)


NMS3D_MASK = OpSpec(
    "nms3d_mask",
    ("boxes",),
    _describe_mask,
    samples=[
        _proposals("proposals", 33, 0.3),
        _proposals("no_padding", 16, 0.0),
        _proposals("one_box", 1, 0.5),
        Sample("empty_boxes", lambda rng: {"boxes": draw.dirty_boxes(), "iou_threshold": 0.0}),
        Sample("touching", lambda rng: {"boxes": draw.touching_boxes(), "iou_threshold": 0.0}),
        _proposals("no_boxes", 0, 0.5),
    ],
    forms=[((2,), 0.5)],
)
GATHER_NMS3D_MASK = OpSpec(
    "gather_nms3d_mask",
    ("mask",),
    _describe_gather,
    samples=[
        _random_mask("sparse", 33, 0.1),
        _random_mask("long_rows", 129, 0.03),
        _random_mask("all_kept", 16, 0.0),
        _random_mask("first_kept", 15, 1.0),
        _random_mask("no_boxes", 0, 0.5),
    ],
    forms=[((2,),)],
)
